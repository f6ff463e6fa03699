package server

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/testutil/binlogtest"
	"github.com/binlogd/binlogd/internal/testutil/harness"
)

func replaying(policy Replay) Config {
	return Config{Accounts: []Account{{Name: "test", Password: harness.Password, Replay: policy}}}
}

func startOf(tx binlogtest.Transaction) string { return fmt.Sprint(tx.File, ":", tx.Offset) }

// countSent returns how many transactions the account of replaying is sent.
func (f fixture) countSent(t *testing.T) (n int, err error) {
	t.Helper()
	events, err := f.as("test", harness.Password).Dump(t, harness.DumpRequest{}).All()
	return len(slices.DeleteFunc(events, func(e harness.Event) bool { return !e.StartsTransaction() })), err
}

func (f fixture) wantSent(t *testing.T, want int) {
	t.Helper()
	if got, err := f.countSent(t); got != want || err != nil {
		t.Errorf("%d transactions were sent, and then %v; want %d", got, err, want)
	}
}

func TestAnUnknownPointIsRefusedWithTheArchivesRange(t *testing.T) {
	log := binlogtest.Generate(binlogtest.Options{Files: 3})
	all := log.Transactions
	log.Files = log.Files[1:]
	f := start(t, log.Dir(t), replaying(Replay{StopAfter: all[14].GTID.String()}))
	unwritten := all[29].GTID
	unwritten.Number++
	policies := []Replay{{StopBefore: startOf(all[10])}, {StopAfter: "2001-01-01 00:00"}}
	for _, absent := range []string{
		all[3].GTID.String(), unwritten.String(), "0-1-5", startOf(all[3]),
		"binlog.000009:4", "other.000002:4", "binlog.000002:99999999",
	} {
		policies = append(policies, Replay{StopBefore: absent}, Replay{StopAfter: absent}, Replay{Skip: []string{absent}})
	}
	for _, policy := range policies {
		if err := f.Reload(replaying(policy)); err == nil || !strings.Contains(err.Error(), "the archive runs from binlog.000002:4 to binlog.000003:") {
			t.Errorf("%+v: got %v, want a refusal with the archive's window", policy, err)
		}
	}
	for want, policy := range map[string]Replay{
		"keep one": {StopBefore: startOf(all[12]), StopAfter: startOf(all[12])}, "negative": {Delay: -time.Second},
		"positive number": {Speed: -1}, "neither a position": {Skip: []string{"2026-12-25 17:15"}},
	} {
		if err := f.Reload(replaying(policy)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want an error with %q", policy, err, want)
		}
	}
	f.wantSent(t, 5)
}

func TestASkipInAnEmptyArchiveAdvisesAReload(t *testing.T) {
	f := start(t, t.TempDir(), replaying(Replay{}))
	if err := f.Reload(replaying(Replay{Skip: []string{"binlog.000042:1337"}})); err == nil || !strings.Contains(err.Error(), "add it by a reload") {
		t.Errorf("got %v, want the advice to add it later", err)
	}
}

func TestAStopCanMoveAfterASkipIsPurged(t *testing.T) {
	log := binlogtest.Generate(binlogtest.Options{Files: 3})
	all, dir := log.Transactions, log.Dir(t)
	skip := []string{all[3].GTID.String()}
	f := start(t, dir, replaying(Replay{Skip: skip, Merge: true, StopAfter: startOf(all[14])}))
	harness.Check(t, os.Remove(filepath.Join(dir, all[3].File)))
	harness.Eventually(t, func() error {
		if f.archive.Overview().Start.File == all[3].File {
			return fmt.Errorf("%s is still listed", all[3].File)
		}
		return nil
	})
	harness.Check(t, f.Reload(replaying(Replay{Skip: skip, Merge: true, StopAfter: startOf(all[24])})))
	f.wantSent(t, 15)
}

// After a reset, the position of a skip would be that of some other transaction.
func TestAResetInvalidatesThePointsUntilAReload(t *testing.T) {
	history := func(rowBytes, transactions int) binlogtest.Log {
		b := binlogtest.NewBuilder(binlogtest.Options{})
		b.Now = b.Now.Add(time.Duration(rowBytes) * time.Second)
		for n := range transactions {
			b.Rows(binlogtest.MySQLGTID(0xaa, "", uint64(n+1)), "t", rowBytes)
		}
		return b.Log()
	}
	old, fresh := history(1000, 8), history(100, 12)
	dir, cfg := old.Dir(t), replaying(Replay{
		Skip: []string{old.Transactions[1].GTID.String()}, Merge: true, StopAfter: old.Transactions[2].GTID.String(),
	})
	f := start(t, dir, cfg)
	f.wantSent(t, 3)

	name := fresh.Files[0].Name
	harness.Check(t, os.Rename(filepath.Join(fresh.Dir(t), name), filepath.Join(dir, name)))
	f.WaitEnd(t, harness.Position{File: name, Offset: uint64(fresh.Transactions[11].End)})
	if n, err := f.countSent(t); n != 0 || err == nil || !strings.Contains(err.Error(), "were reset") {
		t.Errorf("%d transactions were sent, and then %v; want only a refusal", n, err)
	}
	harness.Check(t, f.Reload(cfg))
	f.wantSent(t, 3)
}

func TestASkipThatComesTooLateIsLogged(t *testing.T) {
	log := binlogtest.Generate(binlogtest.Options{Files: 1})
	all := log.Transactions
	policy := Replay{StopBefore: startOf(all[5]), Skip: []string{startOf(all[1])}, Merge: true}
	f := start(t, log.Dir(t), replaying(policy))
	f.as("test", harness.Password).Dump(t, harness.DumpRequest{ServerID: 7})
	f.waitLog(t, "stop point reached", startOf(all[5]))

	policy.StopBefore, policy.Skip = startOf(all[8]), append(policy.Skip, startOf(all[5]))
	harness.Check(t, f.Reload(replaying(policy)))
	f.waitLog(t, "stop point reached", startOf(all[8]))

	policy.Skip = append(policy.Skip, startOf(all[2]))
	harness.Check(t, f.Reload(replaying(policy)))
	if first := f.waitLog(t, "too late"); !strings.Contains(first, startOf(all[2])) || !strings.Contains(first, "server_id=7") {
		t.Errorf("got %s, want a warning of %s", first, startOf(all[2]))
	}
}
