package sqlparse

import (
	"strings"
	"testing"
)

var referenceCases = map[string]string{
	"CREATE TABLE a.t (p INT REFERENCES b.p (id), q INT, FOREIGN KEY (q) REFERENCES q (id))": "a.t b.p a.q",
	"INSERT INTO t SELECT x.n FROM a.u x JOIN (v, b.w) USING (id) WHERE n IN (TABLE z)":      "d.t a.u d.v b.w d.z",
	"UPDATE t SET n = EXTRACT(YEAR FROM born), s = 'FROM a.u' /* FROM a.v */":                "d.t",
	"CREATE TRIGGER a.g AFTER INSERT ON a.t FOR EACH ROW CALL b.p(NEW.id)":                   "a.g a.t b.p",
	"RENAME TABLE t TO a.t, `b`.`u` TO u":                                                    "d.t a.t b.u d.u",
	"/*!40000 ALTER TABLE a.t DISABLE KEYS */":                                               "a.t",
	"GRANT SELECT ON a.* TO app":                                                             "a.",
}

func TestReferences(t *testing.T) {
	for text, want := range referenceCases {
		var got []string
		for _, r := range References([]byte(text), Session{Database: "d"}) {
			got = append(got, r.Database+"."+r.Name)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s refers to %v, want %s", text, got, want)
		}
	}
}

func FuzzReferences(f *testing.F) {
	for text := range referenceCases {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		end := 0
		for _, r := range References([]byte(text), Session{Database: "d"}) {
			if r.Start < end || r.End < r.Start || r.End > len(text) {
				t.Fatalf("%q has a reference from %d to %d, after one to %d", text, r.Start, r.End, end)
			}
			end = r.End
		}
	})
}
