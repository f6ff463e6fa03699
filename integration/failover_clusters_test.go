package integration

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

func TestARollingRestartOfAReplicationGroupIsFollowed(t *testing.T) {
	binlogdOnly(t)
	harness.Long(t)
	members := harness.StartGroup(t, harness.MySQL80, 3)
	members[0].Exec(t, createTable...)
	relay := harness.Relay(t, members[0].Endpoint, slices.Concat(alsoFrom(members[1].Endpoint), alsoFrom(members[2].Endpoint))...)
	replica := harness.Borrow(t, harness.MySQL80)
	link := follow(t, replica, relay.Endpoint, harness.AutoPosition)
	writable := func() (primary *harness.Server) {
		harness.Eventually(t, func() error {
			for _, primary = range members {
				if primary.Value(t, "SELECT @@read_only") == "0" {
					return nil
				}
			}
			return errors.New("no member is writable")
		})
		return primary
	}
	// The primary goes last, and then again, so that each time the archive ends with a view change.
	for i, member := range []*harness.Server{members[2], members[1], members[0], nil} {
		member = cmp.Or(member, writable())
		awaitGTIDs(t, relay.Endpoint, writable())
		member.Restart(t)
		member.JoinGroup(t)
		if i == 0 {
			writable().Exec(t, insertRow(i))
		}
	}
	writable().Exec(t, insertRow(9))
	requireEndsAs(t, writable(), replica)
	link.RequireConnections(t, 1)
	requireEachOnce(t, harness.MySQL80, relay.Dir)
}

func TestAnotherGaleraNodeIsFollowedByGTID(t *testing.T) {
	binlogdOnly(t)
	harness.Parallel(t)
	nodes := harness.StartGalera(t, 3)
	nodes[0].Exec(t, append(createTable, insertRow(1))...)
	nodes[1].Exec(t, "FLUSH BINARY LOGS", "SET wsrep_sync_wait = 15", insertRow(2))
	address := harness.NewProxy(t, nodes[0].Endpoint)
	balanced := harness.Relay(t, address.Endpoint)
	listed := harness.Relay(t, nodes[0].Endpoint, slices.Concat(alsoFrom(nodes[1].Endpoint), alsoFrom(nodes[2].Endpoint))...)
	for _, relay := range []*harness.Binlogd{balanced, listed} {
		awaitGTIDs(t, relay.Endpoint, nodes[1])
		awaitCause(t, relay, "following")
	}
	address.Retarget(nodes[1].Endpoint)
	nodes[0].Stop(t)
	nodes[2].Exec(t, insertRow(3))
	for _, relay := range []*harness.Binlogd{balanced, listed} {
		awaitGTIDs(t, relay.Endpoint, nodes[2])
		replica := harness.Borrow(t, harness.MariaDB)
		link := follow(t, replica, relay.Endpoint, harness.AutoPosition)
		replica.WaitApplied(t, relay.End(t))
		if got, want := replica.Checksums(t), nodes[2].Checksums(t); !maps.Equal(got, want) {
			t.Errorf("the replica has %v, want %v", got, want)
		}
		link.RequireConnections(t, 1)
	}
}
