package flashback

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/protocol/binlog"
)

// The model's table is shop.t (id INT NOT NULL, n INT NOT NULL), in which n is never 0.
type (
	model  map[uint32]uint32
	row    struct{ id, n uint32 }
	change struct{ before, after row }
)

const tableID = "\x07\x00\x00\x00\x00\x00"

const (
	createShop    = "CREATE DATABASE shop CHARACTER SET latin1"
	createKeyed   = "CREATE TABLE shop.t (id INT PRIMARY KEY, n INT NOT NULL)"
	createKeyless = "CREATE TABLE shop.t (id INT NOT NULL, n INT NOT NULL)"
)

func (l *log) statement(changes ...change) {
	l.add(binlog.TypeTableMap, []byte(tableID+"\x01\x00\x04shop\x00\x01t\x00\x02\x03\x03\x00\x00"))
	kind, body := changes[0].kind(), []byte(tableID+"\x01\x00\x02\xff")
	if kind == binlog.TypeUpdateRowsV1 {
		body = append(body, 0xff)
	}
	for _, c := range changes {
		for _, image := range []row{c.before, c.after} {
			if image.n != 0 {
				body = le.AppendUint32(le.AppendUint32(append(body, 0xfc), image.id), image.n)
			}
		}
	}
	l.add(kind, body)
}

func (c change) kind() binlog.Type {
	switch {
	case c.before.n == 0:
		return binlog.TypeWriteRowsV1
	case c.after.n == 0:
		return binlog.TypeDeleteRowsV1
	default:
		return binlog.TypeUpdateRowsV1
	}
}

func (c change) ids() (ids []uint32) {
	for _, image := range []row{c.before, c.after} {
		if image.n != 0 {
			ids = append(ids, image.id)
		}
	}
	return ids
}

// apply is stricter than a server: all of the old row must be as the change says.
func (m model) apply(c change) error {
	if c.before.n != 0 {
		if m[c.before.id] != c.before.n {
			return fmt.Errorf("%v finds n = %d", c, m[c.before.id])
		}
		delete(m, c.before.id)
	}
	if c.after.n != 0 {
		if m[c.after.id] != 0 {
			return fmt.Errorf("%v finds its key taken", c)
		}
		m[c.after.id] = c.after.n
	}
	return nil
}

func changesOf(t *testing.T, script string) (changes []change) {
	for _, events := range statementsOf(t, script) {
		for i, e := range events[1:] {
			body := e[binlog.HeaderSize : len(e)-4]
			if ends := body[6]&1 != 0; ends != (i == len(events)-2) {
				t.Fatalf("event %d of %d has the wrong STMT_END_F", i+2, len(events))
			}
			images := body[10:]
			next := func(has bool) (r row) {
				if has {
					r, images = row{le.Uint32(images[1:]), le.Uint32(images[5:])}, images[9:]
				}
				return r
			}
			if e.Type() == binlog.TypeUpdateRowsV1 {
				images = images[1:]
			}
			for len(images) > 0 {
				changes = append(changes, change{next(e.Type() != binlog.TypeWriteRowsV1),
					next(e.Type() != binlog.TypeDeleteRowsV1)})
			}
		}
	}
	return changes
}

// A workload is random transactions on few rows, of which some are chosen to be undone.
type workload struct {
	*log
	table  model
	steps  []logged
	chosen []string
}

type logged struct {
	change
	chosen bool
}

func randomWorkload(random *rand.Rand, keyed bool) *workload {
	h := &workload{log: newLog(createShop, map[bool]string{true: createKeyed, false: createKeyless}[keyed]), table: model{}}
	ids := uint32(3) << random.IntN(7)
	for i := range 14 {
		chosen := i == 4 || i > 4 && i < 10 && random.IntN(3) > 0
		id := h.transaction(func() {
			var run []change
			for range 1 + random.IntN(4) {
				c := h.randomChange(random, ids)
				if len(run) > 0 && run[0].kind() != c.kind() {
					h.statement(run...)
					run = nil
				}
				run, h.steps = append(run, c), append(h.steps, logged{c, chosen})
			}
			h.statement(run...)
		})
		if chosen {
			h.chosen = append(h.chosen, id)
		}
	}
	return h
}

func (h *workload) randomChange(random *rand.Rand, ids uint32) change {
	id, other, fresh := random.Uint32N(ids), random.Uint32N(ids), uint32(len(h.steps)+1)
	c := change{row{id, h.table[id]}, row{id, fresh}}
	switch choice := random.IntN(4); {
	case c.before.n == 0:
		c.before = row{}
	case choice == 0:
		c.after = row{}
	case choice == 1 && h.table[other] == 0:
		c.after.id = other
	}
	_ = h.table.apply(c) // valid by construction
	return c
}

// chains says of every two steps whether a chain of shared rows leads from one to the other.
func (h *workload) chains() [][]bool {
	n := len(h.steps)
	leads := make([][]bool, n)
	for i := n - 1; i >= 0; i-- {
		leads[i] = make([]bool, n)
		for j := i + 1; j < n; j++ {
			if slices.ContainsFunc(h.steps[i].ids(),
				func(id uint32) bool { return slices.Contains(h.steps[j].ids(), id) }) {
				for k := j; k < n; k++ {
					leads[i][k] = leads[i][k] || k == j || leads[j][k]
				}
			}
		}
	}
	return leads
}

// wanted returns the inverse changes that a policy calls for, newest first.
func (h *workload) wanted(policy Policy) (undo []change, conflicts bool) {
	leads := h.chains()
	for i, s := range slices.Backward(h.steps) {
		blocked, follows := false, false
		for j, other := range h.steps {
			blocked, follows = blocked || leads[i][j] && !other.chosen, follows || leads[j][i] && other.chosen
		}
		conflicts = conflicts || s.chosen && blocked
		if s.chosen && (policy != Skip || !blocked) || policy == Overwrite && follows {
			undo = append(undo, change{s.after, s.before})
		}
	}
	return undo, conflicts
}

func TestPoliciesUndoWhatTheyPromise(t *testing.T) {
	outcomes := map[string]int{}
	for seed := range uint64(120) {
		keyed := seed%2 == 0
		h, options := randomWorkload(rand.New(rand.NewPCG(seed, 7)), keyed), Options{}
		if !keyed {
			_ = options.Keys.Set("t=1")
		}
		options.OnConflict = []Policy{Fail, Skip, Overwrite}[seed/2%3]
		want, conflicts := h.wanted(options.OnConflict)
		script, report, err := flashback(t, h.dir(t), strings.Join(h.chosen, ","), options)
		refuses := conflicts && options.OnConflict == Fail || len(want) == 0
		outcomes[fmt.Sprintf("%s %t", options.OnConflict, refuses)]++
		if (err != nil) != refuses || strings.Contains(report, "Conflict:") != conflicts {
			t.Fatalf("seed %d: with conflicts %t, got %v and\n%s", seed, conflicts, err, report)
		} else if refuses {
			continue
		}
		got := changesOf(t, script)
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d, %s:\n got %v\nwant %v", seed, options.OnConflict, got, want)
		}
		for _, c := range got {
			if err := h.table.apply(c); err != nil {
				t.Fatalf("seed %d, %s: %v", seed, options.OnConflict, err)
			}
		}
	}
	if outcomes["fail true"] == 0 || outcomes["fail false"] == 0 || outcomes["skip false"] == 0 ||
		outcomes["overwrite false"] == 0 {
		t.Errorf("the workloads miss a case: %v", outcomes)
	}
}
