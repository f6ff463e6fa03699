package integration

import (
	"testing"

	"github.com/binlogd/binlogd/integration/harness"
)

func TestAReplicaIsNotTakenFromOneHistoryToAnother(t *testing.T) {
	binlogdOnly(t)
	t.Parallel()
	harness.TheseVersions(t, oneOfEachFlavour, func(t *testing.T, v harness.Version) {
		origin, dir := borrowWithTable(t, v), t.TempDir()
		old := origin.GTIDs(t)
		rotate(t, origin)
		harness.CopyBinlogs(t, origin.DataDir, dir)
		origin.Admin(t, "RESET BINARY LOGS AND GTIDS TO 3")
		origin.Exec(t, insertRow(1), insertRow(2), insertRow(3))
		later := origin.GTIDs(t)
		origin.Exec(t, insertRow(4))
		harness.CopyBinlogs(t, origin.DataDir, dir)
		binlogd := harness.Serve(t, dir)

		requireVerifyFails(t, dir, "binlog.000003", "another history")
		ask(t, binlogd.Endpoint, harness.DumpRequest{ByGTID: true, GTIDs: old}).requireRefusal(t, "another history")
		if got := ask(t, binlogd.Endpoint, harness.DumpRequest{ByGTID: true, GTIDs: later}); got.refusal != nil || got.transactions() != 1 {
			t.Errorf("a reader of the later history gets %d transactions and %v", got.transactions(), got.refusal)
		}
		replica := harness.Borrow(t, v)
		replica.Replicate(t, binlogd.Endpoint, harness.AutoPosition)
		requireMentions(t, replica.WaitRefused(t), "1236", "binlog.000003", "another history")
	})
}
