package integration

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testutil/harness"
)

func TestABinlogdRelaysATransformedStream(t *testing.T) {
	eachPolicyVersion(t, func(t *testing.T, v harness.Version) {
		f := newStagingFixture(t, harness.Borrow(t, v), shopRules, createShop...)
		relay := harness.NewRelay(t, f.link.Endpoint, "tls=disabled")
		relay.Start(t)
		awaitFiles(t, filepath.Join(relay.Dir, "*.000001"), 1)
		replica := harness.Borrow(t, v)
		follow(t, replica, relay.Endpoint, harness.AutoPosition)
		for i, statements := range shopTraffic(v) {
			f.origin.Exec(t, statements...)
			switch i % 10 {
			case 2:
				awaitSameGTIDs(t, relay, f.origin)
				f.link.Cut()
			case 6:
				relay.Kill()
				relay.Start(t)
			}
		}
		replica.WaitGTIDs(t, f.origin.GTIDs(t))
		f.requireShop(t, replica)

		// Its files are ordinary binlogs.
		requireExit(t, runCommand(t, "verify", relay.Dir), 0)
		for _, name := range harness.BinlogNames(t, relay.Dir) {
			path := filepath.Join(relay.Dir, name)
			requireNoMarker(t, []byte(harness.MustRun(t, exec.Command(v.Program(t, "mysqlbinlog"), "--no-defaults", "--verify-binlog-checksum", "-vv", path))))
		}
		byPosition := harness.Borrow(t, v)
		link := follow(t, byPosition, relay.Endpoint, harness.At(harness.Position{File: harness.BinlogNames(t, relay.Dir)[0], Offset: 4}))
		byPosition.WaitApplied(t, relay.End(t))
		requireSameItems(t, contentsOf(t, byPosition), contentsOf(t, replica))
		link.RequireConnections(t, 1)

		// The last transaction comes in another form when it is compared.
		relay.Stop(t)
		f.reload(t, policies{"staging": strings.Replace(shopRules, "shop.cards", "[shop.cards, shop.orders, shop.users*, shop.backup]", 1)})
		f.origin.Exec(t, "INSERT INTO shop.visits (token, page) VALUES (1, 'last')")
		relay.Start(t)
		replica.WaitGTIDs(t, f.origin.GTIDs(t))
		f.requireSameAnswers(t, replica, "SELECT page FROM shop.visits ORDER BY page")
	})
}

// The statement that gave a column its other name is gone after a purge.
func TestAMaskFollowsItsColumnAfterAPurge(t *testing.T) {
	eachPolicyVersion(t, func(t *testing.T, v harness.Version) {
		origin := harness.Borrow(t, v)
		origin.Exec(t, createShop...)
		relay := harness.Relay(t, origin.Endpoint)
		origin.Exec(t, "ALTER TABLE shop.users CHANGE name full_name VARCHAR(60)", "CREATE TABLE shop.people LIKE shop.users", "FLUSH BINARY LOGS")
		origin.AwaitCheckpoint(t)
		from := origin.End(t)
		origin.Exec(t, "INSERT INTO shop.people (id, email, full_name, city) VALUES (1, 's3cr3t@mail.org', 's3cr3t', 'Moss')")
		relay.WaitEnd(t, origin.End(t))
		relay.Stop(t)
		requireExit(t, runCommand(t, "purge", relay.Dir, "--before", from.File), 0)

		keyFile := filepath.Join(t.TempDir(), "mask.key")
		harness.Check(t, os.WriteFile(keyFile, []byte(strings.Repeat("k", 32)), 0o600))
		served := harness.NewBinlogd(t, relay.Dir, "--mask=shop.users.name=hash", "--mask=shop.users.email=email", "--mask-key-file", keyFile)
		served.StateDir = relay.StateDir
		served.Start(t)
		events, err := served.Dump(t, harness.DumpRequest{From: from}).All()
		harness.Check(t, err)
		sent := slices.Concat(events...)
		if requireNoMarker(t, sent); !bytes.Contains(sent, []byte("Moss")) {
			t.Error("the row was not sent")
		}
	})
}
