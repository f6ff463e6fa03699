package integration

import (
	"errors"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

func (r policyFixture) awaitRefused(t *testing.T, account string) {
	t.Helper()
	awaitStatus(t, r.Binlogd, func(s statusJSON) bool {
		return s.Verdict == "degraded" && strings.Contains(strings.Join(s.Causes, "\n"), `account "`+account+`" is refused`)
	})
}

func TestAPurgedPointRefusesOnlyItsAccount(t *testing.T) {
	harness.Parallel(t)
	origin, replica := borrowWithTable(t, harness.MySQL84), harness.Borrow(t, harness.MySQL84)
	purged := origin.End(t).String()
	origin.Exec(t, insertRow(1))
	rotate(t, origin)
	kept := origin.End(t)
	origin.Exec(t, insertRow(2), "PURGE BINARY LOGS TO '"+kept.File+"'")
	fixture := servePolicies(t, origin.DataDir, policies{
		"live": "", "skips": "skip: ['" + purged + "']", "stops": "stop-after: '" + purged + "'",
	})

	fixture.awaitRefused(t, "skips")
	if got := ask(t, fixture.as("live"), harness.DumpRequest{}); got.refusal != nil || got.transactions() != 1 {
		t.Errorf("the account without a policy gets %d transactions and %v", got.transactions(), got.refusal)
	}
	ask(t, fixture.as("skips"), harness.DumpRequest{}).requireRefusal(t, "its policy", "binlog.000001")
	for _, statement := range []string{"SHOW BINLOG EVENTS", "SHOW BINARY LOGS", "SHOW BINARY LOG STATUS"} {
		if _, err := fixture.as("stops").TryQuery(statement); err == nil || !strings.Contains(err.Error(), "binlog.000001") {
			t.Errorf("%s for a refused account: %v", statement, err)
		}
	}
	replica.Replicate(t, fixture.as("stops"), harness.AutoPosition)
	requireMentions(t, replica.WaitRefused(t), "1236", "its policy", "binlog.000001")

	// A reload admits the accounts that it corrects, even if it breaks another.
	open := fixture.as("live").Dump(t, harness.DumpRequest{From: origin.End(t), ServerID: 7})
	open.Until(t, func(e harness.Event) bool { return e.Type() == harness.FormatDescriptionEvent })
	fixture.reload(t, policies{
		"live": "stop-before: '" + purged + "'", "skips": "", "stops": "stop-after: '" + kept.String() + "'",
	})
	fixture.awaitRefused(t, "live")
	origin.Exec(t, insertRow(3))
	if events, err := open.All(); len(events) > 0 || err == nil || !strings.Contains(err.Error(), "its policy") {
		t.Errorf("the open stream of a refused account gets %d events and %v", len(events), err)
	}
	if got := ask(t, fixture.as("stops"), harness.DumpRequest{}); got.refusal != nil || got.transactions() != 1 {
		t.Errorf("the corrected account gets %d transactions and %v", got.transactions(), got.refusal)
	}
}

func TestARefusedAccountIsAdmittedWhenItsPointArrives(t *testing.T) {
	harness.Parallel(t)
	origin := borrowWithTable(t, harness.MySQL84)
	next := origin.Value(t, "SELECT @@server_uuid") + ":3"

	// With no source and no other account, binlogd would have nothing to do.
	alone := harness.BinlogdCommand(t, "serve", origin.DataDir, "--listen", harness.Host+":0", "--state-dir", t.TempDir(), "--skip", next)
	if result := harness.Run(t, alone); result.ExitCode == 0 || !strings.Contains(result.Stderr, next) {
		t.Errorf("exit status %d and %s", result.ExitCode, result.Stderr)
	}

	relay := harness.Relay(t, origin.Endpoint, "--stop-after", next)
	policyFixture{Binlogd: relay}.awaitRefused(t, harness.User)
	origin.Exec(t, insertRow(1), insertRow(2))
	harness.Eventually(t, func() error {
		got := ask(t, relay.Endpoint, harness.DumpRequest{})
		if got.refusal != nil {
			return errors.New(got.refusal.Error())
		}
		if got.transactions() != 3 {
			t.Fatalf("%d transactions were sent, want 3", got.transactions())
		}
		return nil
	})
	awaitStatus(t, relay, func(s statusJSON) bool { return s.Verdict == "healthy" })
}
