package harness

import (
	"errors"
	"testing"
	"time"
)

func TestMain(m *testing.M) { Main(m) }

// Other tests take a reset server for a new one, so whatever a reset leaves behind would taint them.
func TestResetLeavesNothingBehind(t *testing.T) {
	EachVersion(t, func(t *testing.T, v Version) {
		s := Borrow(t, v)
		empty := s.End(t)
		s.SetGTIDMode(t, false)
		s.SetGlobal(t, "binlog_checksum", "NONE")
		MustRun(t, s.SysbenchCommand(t, "oltp_insert", "--table-size=10", "prepare"))
		s.Exec(t, "CREATE USER visitor", "XA START 'x'", "DELETE FROM sbtest.sbtest1", "XA END 'x'", "XA PREPARE 'x'")
		s.Dump(t, DumpRequest{ServerID: 1}).Until(t, Event.StartsTransaction)

		s.Reset(t)
		s.Exec(t, "SET sql_log_bin=0", "CREATE USER visitor")
		if tables, gtids, end := s.Checksums(t), s.GTIDs(t), s.End(t); len(tables) > 0 || gtids != "" || end != empty {
			t.Errorf("left behind: tables %v, GTIDs %q, binlogs up to %v and not %v", tables, gtids, end, empty)
		}
	})
}

func TestProxyMisbehavesAsTold(t *testing.T) {
	s := Borrow(t, MariaDB)
	s.Exec(t, "CREATE DATABASE d", "CREATE TABLE d.t AS SELECT REPEAT('x', 60000) AS v")
	p := NewProxy(t, s.Endpoint)

	p.CutAfter(func() int64 { return 5000 })
	if _, err := p.Dump(t, DumpRequest{}).All(); !errors.Is(err, ErrHungUp) || p.Delivered() > 5000 {
		t.Errorf("a cut at byte 5000 gave %v after %d bytes", err, p.Delivered())
	}
	p.CutAfter(nil)

	takesAtLeast := func(what string, least time.Duration) {
		start := time.Now()
		size, err := p.Dump(t, DumpRequest{}).Drain()
		if took := time.Since(start); err != nil || size < 60000 || took < least {
			t.Errorf("%s: %d bytes in %v, error %v", what, size, took, err)
		}
	}
	p.Throttle(200_000)
	takesAtLeast("throttled", 100*time.Millisecond)
	p.Throttle(1 << 30)
	time.AfterFunc(200*time.Millisecond, p.Stall())
	takesAtLeast("stalled", 100*time.Millisecond)
	p.Delay(20 * time.Millisecond)
	takesAtLeast("delayed", 100*time.Millisecond)
	p.RequireConnections(t, 4)
}
