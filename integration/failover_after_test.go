package integration

import (
	"testing"

	"github.com/binlogd/binlogd/integration/harness"
)

// The replica has a row that the archive lacks. The file that it waits for then comes from
// another server, under the same name and with that row in it.
func TestReplicaAheadByPositionIsRefusedAtAFailover(t *testing.T) {
	t.Parallel()
	harness.TheseVersions(t, oneOfEachFlavour, func(t *testing.T, v harness.Version) {
		h, replica := newHandover(t, harness.Borrow(t, v), harness.Borrow(t, v)), harness.Borrow(t, v)
		link := harness.NewProxy(t, h.primary.Endpoint)
		h.list(t, link.Endpoint)
		h.start(t).awaitEnd(t, h.primary)
		defer link.Stall()()
		h.primary.Exec(t, insertRow(1))
		rotate(t, h.primary)
		h.candidate.WaitGTIDs(t, h.primary.GTIDs(t))

		relay, next := h.serve(t), harness.Position{File: h.primary.End(t).File, Offset: 4}
		awaitHeartbeats(t, replica, follow(t, replica, relay, harness.At(next), "SOURCE_HEARTBEAT_PERIOD=0.1"))
		promote(t, h.candidate)
		h.list(t, h.candidate.Endpoint)
		h.Reload(h.config)
		requireMentions(t, replica.WaitRefused(t), next.File+":4", "change of source", "by GTID")

		// From now on no other server has the archive's coordinates, so nobody waits for them.
		replica.Admin(t, "STOP REPLICA")
		replica.Replicate(t, relay, harness.At(harness.Position{File: "binlog.000009", Offset: 4}))
		requireMentions(t, replica.WaitRefused(t), "binlog.000009:4", "change of source")
	})
}
