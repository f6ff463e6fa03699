package point

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// GTIDs are transactions chosen one by one. For MySQL that is a [gtid.Set]. A MariaDB
// GTID here stands for itself alone, whereas in a set it stands for all before it too.
type GTIDs struct {
	mysql   gtid.Set
	mariadb []gtid.GTID
	chosen  map[gtid.GTID]bool // those of mariadb
}

// ParseGTIDs reads a MySQL set, or MariaDB GTIDs with commas between them.
func ParseGTIDs(text string) (GTIDs, error) {
	set, err := gtid.ParseSet(text)
	switch {
	case err != nil:
		return GTIDs{}, err
	case set.IsEmpty():
		return GTIDs{}, errors.New("want at least one GTID")
	case set.Flavor() == gtid.MySQL:
		return GTIDs{mysql: set}, nil
	}
	s := GTIDs{chosen: map[gtid.GTID]bool{}}
	for entry := range strings.SplitSeq(text, ",") {
		one, _ := gtid.ParseSet(entry) // it parsed as a part of the whole
		if g := one.Last(); !g.IsZero() && !s.chosen[g] {
			s.mariadb, s.chosen[g] = append(s.mariadb, g), true
		}
	}
	return s, nil
}

// Contains reports whether g is one of s.
func (s GTIDs) Contains(g gtid.GTID) bool { return s.mysql.Contains(g) || s.chosen[g] }

// MayBeAmong reports whether a run of transactions with these GTIDs can hold one of s.
func (s GTIDs) MayBeAmong(run gtid.Set) bool {
	return s.mysql.Overlaps(run) || slices.ContainsFunc(s.mariadb, run.Reached)
}

// String returns s as [ParseGTIDs] reads it.
func (s GTIDs) String() string {
	if len(s.mariadb) == 0 {
		return s.mysql.String()
	}
	texts := make([]string, len(s.mariadb))
	for i, g := range s.mariadb {
		texts[i] = g.String()
	}
	return strings.Join(texts, ",")
}

// locate returns the first and last of s in log order. The archive must hold them all.
func (s GTIDs) locate(ctx context.Context, archive *binlogstore.Archive) (first, last binlogstore.Transaction, err error) {
	sought := s.mariadb
	if len(sought) == 0 {
		if sought, err = s.outermost(ctx, archive); err != nil {
			return first, last, err
		}
	}
	for i, g := range sought {
		t, err := archive.FindGTID(ctx, g)
		if err != nil {
			return first, last, err
		}
		if i == 0 || Compare(t.Position, first.Position) < 0 {
			first = t
		}
		if i == 0 || Compare(t.Position, last.Position) > 0 {
			last = t
		}
	}
	return first, last, nil
}

// outermost returns the first and last of a MySQL set in log order. It reads only the
// two blocks that hold them, since the index lists what lies between.
func (s GTIDs) outermost(ctx context.Context, archive *binlogstore.Archive) ([]gtid.GTID, error) {
	state := archive.State()
	if absent := s.mysql.Subtract(state.Executed.Subtract(state.Purged)); !absent.IsEmpty() {
		return nil, errAbsent(absent)
	}
	file, err := archive.LastFileWhere(ctx, func(previous gtid.Set) bool { return !previous.Overlaps(s.mysql) })
	if err != nil {
		return nil, err
	}
	cursor, err := archive.OpenCursor(ctx, binlog.Position{File: file, Offset: binlog.FirstOffset})
	if err != nil {
		return nil, err
	}
	defer cursor.Close()
	var first, last gtid.GTID
	for unseen := s.mysql; !unseen.IsEmpty(); {
		span, err := cursor.Next(ctx)
		_, passed := errors.AsType[*binlogstore.Problem](err)
		switch {
		case passed: // what it hides stays unseen
		case errors.Is(err, io.EOF):
			return nil, errAbsent(unseen)
		case err != nil:
			return nil, err
		case span.Kind == binlogstore.SpanTransaction && unseen.Contains(span.GTID):
			if last = span.GTID; first.IsZero() {
				first = last
			}
			unseen = unseen.Subtract(gtid.SetOf(last))
		case span.Kind != binlogstore.SpanRun || span.Listed && !unseen.Overlaps(span.GTIDs):
		case span.Listed && !first.IsZero() && !span.GTIDs.Covers(unseen):
			unseen = unseen.Subtract(span.GTIDs)
		default:
			if err := cursor.Split(ctx); err != nil && !errors.Is(err, binlogstore.ErrReindexed) {
				return nil, err
			}
		}
	}
	return []gtid.GTID{first, last}, nil
}

func errAbsent(absent gtid.Set) error {
	return refusal{fmt.Sprintf("the archive lacks %.500s", absent), []error{binlogstore.ErrNotFound}}
}
