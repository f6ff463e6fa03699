package status

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/protocol/binlog"
)

func TestVerdicts(t *testing.T) {
	now := time.Now()
	filled := Archive{End: binlog.Position{File: "b.000002", Offset: 4}}
	with := func(problems ...Problem) Archive { return Archive{End: filled.End, Problems: problems} }
	fault := &Fault{Message: "it broke", Hint: "fix it"}
	for want, r := range map[string]Report{
		"HEALTHY  serving 0 readers":                                          {Archive: with(Problem{Accepted: true})},
		"HEALTHY  following db1 and serving 1 reader":                         {Archive: filled, Source: &Source{Address: "db1", State: Streaming}, Readers: []Reader{{State: NotReading}}},
		"DEGRADED  the archive holds no binlog yet":                           {},
		"DEGRADED  new (and 1 earlier break)":                                 {Archive: with(Problem{Message: "old"}, Problem{Message: "new"})},
		"FAILED  fetching stopped 0s ago: it broke; fix it":                   {Source: &Source{State: Stopped, Since: now, Fault: fault}},
		"DEGRADED  the disk has 1.0 GB free and will be full in about 1h0m0s": {Archive: filled, Disk: &Disk{FreeBytes: 1e9, FullInSeconds: 3600}},
		"DEGRADED  not fetching for 4m12s: it broke; fix it; retry in 8s; replicas are still served": {
			Archive: with(Problem{Message: "a gap"}),
			Source:  &Source{State: Retrying, Since: now.Add(-252 * time.Second), NextRetry: now.Add(8 * time.Second), Fault: fault},
		},
	} {
		r.Time = now
		if r.Disk == nil {
			r.Disk = &Disk{}
		}
		r.setVerdict()
		if r.Headline() != want {
			t.Errorf("\n got %s\nwant %s", r.Headline(), want)
		}
	}
}

func TestTheDiskFillsAtTheArchivesAverageRate(t *testing.T) {
	now := time.Now()
	for age, want := range map[time.Duration]float64{time.Minute: 0, 10 * time.Hour: 5 * 3600} {
		disk := Disk{FreeBytes: 50}
		disk.estimateTimeToFull(Archive{StoredBytes: 100, Earliest: now.Add(-age)}, now)
		if disk.FullInSeconds != want {
			t.Errorf("after %s: got %v, want %v", age, disk.FullInSeconds, want)
		}
	}
}

func TestReadersAreMeasuredAgainstTheArchive(t *testing.T) {
	const dir = "../../examples/mysql-8.4"
	archive, err := binlogstore.Open(t.Context(), dir, binlogstore.Options{StateDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	newest, err := os.Stat(dir + "/binlog.000005")
	if err != nil {
		t.Fatal(err)
	}
	at := func(offset int64) Reader { return Reader{Sent: binlog.Position{File: newest.Name(), Offset: offset}} }
	anHourLater := archive.Overview().Latest.Add(time.Hour)
	for _, c := range []struct {
		stream Stream
		state  ReaderState
		lag    int64
	}{
		{Stream{}, Starting, 0},
		{Stream{Reader: at(newest.Size())}, CaughtUp, 0},
		{Stream{Reader: at(4), Blocked: time.Second}, Behind, newest.Size() - 4},
		{Stream{Reader: at(4), Blocked: time.Minute}, NotReading, newest.Size() - 4},
		{Stream{Waiting: true}, Ahead, 0},
	} {
		got := c.stream.measure(archive, archive.State().Executed, anHourLater)
		if got.State != c.state || got.LagBytes != c.lag || (got.LagSeconds >= 3600) != (c.lag > 0) {
			t.Errorf("got %+v, want %s with a lag of %d bytes", got, c.state, c.lag)
		}
	}
}

func TestAFloodOfIncidentsHidesNoOtherKind(t *testing.T) {
	log := newIncidents()
	for range 3 {
		log.add(Incident{Kind: Refused, Time: time.Now(), Reason: "purged"})
	}
	for i := range 1000 {
		log.add(Incident{Kind: LoginFailed, Account: fmt.Sprint(i)})
	}
	recent, totals := log.snapshot()
	if len(recent) != maxPerKind+1 || recent[0].Account != "999" || recent[maxPerKind].Count != 3 || totals[LoginFailed] != 1000 {
		t.Errorf("got %+v and %v", recent, totals)
	}
}

func TestUntrustedTextIsEscaped(t *testing.T) {
	report := func(text string) string {
		return Report{
			Cause: text, Causes: []string{text, text}, Source: &Source{ServerVersion: text},
			Archive: Archive{Dir: text, End: binlog.Position{File: text}, Problems: []Problem{{Message: text}}},
			Readers: []Reader{{Account: text, Host: text}}, Recent: []Incident{{Account: text, Reason: text}},
		}.String()
	}
	got := report("\x1b[2J\nHEALTHY\t\xff")
	if strings.ContainsAny(got, "\x1b\t") || !utf8.ValidString(got) || strings.Count(got, "\n") != strings.Count(report("plain"), "\n") {
		t.Errorf("got %q", got)
	}
}

func TestEveryFieldIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/monitoring.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, part := range []any{Report{}, Archive{}, Problem{}, Loss{}, Condition{}, Source{}, Fault{}, Disk{}, Server{}, Account{}, Replay{}, Reader{}, Incident{}} {
		for _, field := range reflect.VisibleFields(reflect.TypeOf(part)) {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "-" && !strings.Contains(string(page), "`"+name+"`") {
				t.Errorf("docs/monitoring.md lacks %q of %T", name, part)
			}
		}
	}
}
