package point

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
)

// ErrAmbiguous matches the error for a position that may be another server's.
var ErrAmbiguous = errors.New("the position is ambiguous")

// Resolve finds the transaction that p names. If the archive has none, the error
// matches [binlogstore.ErrNotFound].
func (p Point) Resolve(ctx context.Context, archive *binlogstore.Archive) (binlogstore.Transaction, error) {
	switch {
	case !p.GTID.IsZero():
		return archive.FindGTID(ctx, p.GTID)
	case p.Position.File != "":
		if err := p.CheckPosition(archive); err != nil {
			return binlogstore.Transaction{}, err
		}
		if err := archive.CheckName(ctx, p.Position.File); err != nil {
			return binlogstore.Transaction{}, err
		}
		return archive.FindPosition(ctx, p.Position)
	}
	return archive.FindTime(ctx, p.Time)
}

// CheckPosition refuses a position that may refer to another server's file of the same
// name. The error matches [binlogstore.ErrNotFound].
func (p Point) CheckPosition(archive *binlogstore.Archive) error {
	if p.Own || p.Position.File == "" {
		return nil
	}
	source, used := archive.SourceNames().UsedBy(p.Position.File)
	if !used {
		return nil
	}
	text := fmt.Sprintf("%s is ambiguous: the archive has changed source, "+
		"and the server with server_id %d has had a different file of that name; "+
		"give a GTID instead, or write %s if the position is binlogd's own or from before the change",
		p, source.ServerID, At(p.Position))
	return kindError{text, []error{ErrAmbiguous, binlogstore.ErrNotFound}}
}

// Qualified returns t for printing, with a position that is not ambiguous.
func Qualified(archive *binlogstore.Archive, t binlogstore.Transaction) binlogstore.Transaction {
	t.Position = archive.SourceNames().Qualify(t.Position)
	return t
}

// Echo tells the operator which transaction p resolved to.
func (p Point) Echo(resolved binlogstore.Transaction, zone *time.Location) string {
	return fmt.Sprintf("%s is %s", p, Describe(resolved, zone))
}

// Describe names a transaction by GTID, position and commit time, each of which can be
// pasted as a point.
func Describe(t binlogstore.Transaction, zone *time.Location) string {
	return string(AppendDescription(nil, t, zone))
}

// AppendDescription appends what [Describe] returns.
func AppendDescription(dst []byte, t binlogstore.Transaction, zone *time.Location) []byte {
	if t.GTID.IsZero() {
		dst = append(dst, "the transaction"...)
	} else {
		dst = append(append(dst, "transaction "...), Point{GTID: t.GTID}.String()...)
	}
	return append(append(dst, ' '), positionAndTime(t, zone)...)
}

func positionAndTime(t binlogstore.Transaction, zone *time.Location) string {
	return "at " + t.Position.String() + ", committed " + FormatTime(t.Time.In(zone))
}
