package transform

import (
	"bytes"
	"context"
	"slices"

	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// rowStatement is the state of the statement whose row events are being read.
type rowStatement struct {
	mapped []mappedID
	// start is the offset in out of its first Table_map, if hasMaps. That of its last row event is
	// last, if hasRows. Until there is one, the Table_maps may still have to go.
	start            int
	hasMaps, hasRows bool
	// flags are those of its last row event.
	flags rows.Flags
}

type mappedID struct {
	id   uint64
	plan *tablePlan
}

// maxPlans limits the memory for a log whose tables come and go.
const maxPlans = 1 << 14

func (s *Stream) addTableMap(ctx context.Context, e *decode.Event) error {
	logged, err := s.decoder.Map(ctx, e)
	if err != nil {
		return e.Errorf("%w", err)
	}
	p := s.plans[logged]
	if p == nil || p.revision != s.decoder.Revision() {
		if p, err = s.newPlan(logged, e); err != nil {
			return err
		}
		if len(s.plans) >= maxPlans {
			clear(s.plans)
		}
		s.plans[logged] = p
	}
	if s.mapped = append(s.mapped, mappedID{logged.ID, p}); p.hidden {
		return nil
	}
	if !s.hasMaps {
		s.start, s.hasMaps = len(s.out), true
	}
	if p.body != nil {
		s.putBody(e, binlog.TypeTableMap, p.body)
	} else {
		s.put(e)
	}
	return nil
}

func (s *Stream) addRows(e *decode.Event) error {
	s.rowEvents++
	ref, err := e.Format.ParseTableRef(e.Data)
	if err != nil {
		return e.Errorf("%w", err)
	}
	var p *tablePlan
	for _, m := range s.mapped {
		if m.id == ref.TableID {
			p = m.plan
		}
	}
	if p != nil {
		err = s.addChanges(e, p, rows.Flags(ref.Flags))
	} else if changes, errOpen := s.decoder.Open(e.Format, e.Data); errOpen != nil || !changes.Empty() {
		err = refuse("one of its row events has no Table_map; start the reader at the beginning of a transaction")
	}
	if err == nil && ref.Flags&binlog.RowsStatementEnd != 0 {
		s.endStatement()
	}
	return err
}

func (s *Stream) addChanges(e *decode.Event, p *tablePlan, flags rows.Flags) error {
	kind := rows.KindOf(e.Data.Type())
	if lost := &p.lost[kind]; lost.refusal != nil && flags&(rows.NoForeignKeyChecks|rows.SQLForeignKeys) == 0 {
		if err := s.checkCascade(e, lost); err != nil {
			return err
		}
	}
	if p.hidden {
		return nil
	}
	s.noteWrites(e, p)
	dropped := s.damage.droppedRows(s.position, s.rowEvents)
	if p.masks != nil || p.omits != nil && kind == rows.Update || dropped != nil {
		return s.rewriteRows(e, p, dropped)
	}
	if err := s.keep(); err != nil {
		return err
	}
	s.put(e)
	if s.hasRows, s.flags = true, flags; p.unchecked[kind] || s.unchecked {
		s.setFlags(rows.NoForeignKeyChecks)
	}
	return nil
}

// setFlags changes the last event, which is a row event.
func (s *Stream) setFlags(flags rows.Flags) {
	if s.flags&flags != flags {
		last := binlog.Event(s.out[s.last:])
		s.flags |= flags
		s.format.SetRowsFlags(last, uint8(flags))
		s.format.Seal(last)
	}
}

// endStatement marks the last row event that the reader gets, which may not be the statement's own last.
func (s *Stream) endStatement() {
	if s.hasRows && rows.KindOf(binlog.Event(s.out[s.last:]).Type()) != 0 {
		s.setFlags(rows.StatementEnd)
	} else if s.hasMaps && !s.hasRows {
		s.out = s.out[:s.start]
	}
	s.rowStatement = rowStatement{mapped: s.mapped[:0]}
}

func (s *Stream) checkCascade(e *decode.Event, lost *lostCascade) error {
	changes, err := s.decoder.Open(e.Format, e.Data)
	if err != nil {
		return e.Errorf("%w", err)
	}
	for row, err := range changes.Rows() {
		if err != nil || changes.Kind == rows.Delete || lost.columns == nil {
			return lost.refusal
		}
		for i := range row.After.Values {
			if isChanged(row, i) && hasName(lost.columns, changes.Table.Columns[i].Name) {
				return lost.refusal
			}
		}
	}
	return nil
}

// isChanged reports whether an update may have changed a column.
func isChanged(row *rows.Row, column int) bool {
	after := &row.After.Values[column]
	return after.State != rows.Absent && !after.Equal(&row.Before.Values[column])
}

// rewriteRows sends the rows in as many events as they need, since those of one event have the same columns.
func (s *Stream) rewriteRows(e *decode.Event, p *tablePlan, dropped []droppedRow) error {
	changes, err := s.decoder.Open(e.Format, e.Data)
	if err != nil {
		return e.Errorf("%w", err)
	}
	head, n := *changes, -1
	if head.Flags &^= rows.StatementEnd; p.unchecked[head.Kind] {
		head.Flags |= rows.NoForeignKeyChecks
	}
	s.built = s.built[:0]
	for row, err := range changes.Rows() {
		if n++; err != nil {
			return e.Errorf("%w", err)
		} else if len(dropped) > 0 && dropped[0].row == n {
			dropped = dropped[1:]
			continue
		}
		if p.omits != nil && head.Kind == rows.Update {
			if !omit(row, p.omits) {
				continue
			}
			if err := s.useColumnsOf(row, e, &head); err != nil {
				return err
			}
		}
		if err := s.maskRow(row, p.masks); err != nil {
			return err
		}
		if len(s.built) == 0 {
			s.built = head.AppendHead(s.built)
		}
		s.built = head.AppendRow(s.built, row)
	}
	return s.putBuilt(e, &head, changes.Flags&rows.StatementEnd)
}

// useColumnsOf begins another event if the row has other columns than the one before.
func (s *Stream) useColumnsOf(row *rows.Row, e *decode.Event, head *rows.Event) error {
	s.held[0], s.held[1] = rows.Held(s.held[0], row.Before.Values), rows.Held(s.held[1], row.After.Values)
	if bytes.Equal(s.held[0], head.Before) && bytes.Equal(s.held[1], head.After) {
		return nil
	}
	head.Before, head.After = slices.Clone(s.held[0]), slices.Clone(s.held[1])
	return s.putBuilt(e, head, 0)
}

func (s *Stream) putBuilt(e *decode.Event, head *rows.Event, flags rows.Flags) error {
	if len(s.built) == 0 {
		return nil
	}
	if err := s.keep(); err != nil {
		return err
	}
	s.last, s.hasRows, s.flags = len(s.out), true, head.Flags|flags
	s.out = append(headerLike(e, head.PlainType()).Append(s.out), s.built...)
	s.format.SetRowsFlags(s.out[s.last:], uint8(flags))
	s.out, s.built = s.format.FinishEvent(s.out, s.last), s.built[:0]
	return nil
}

func (s *Stream) maskRow(row *rows.Row, masks []*columnMask) error {
	s.masker.parser.Reset()
	before, after := row.Before.Values, row.After.Values
	for i, mask := range masks {
		if mask == nil {
			continue
		}
		var err error
		unchanged := len(before) > 0 && len(after) > 0 && before[i].Same(&after[i])
		if len(before) > 0 {
			err = s.masker.apply(mask, &before[i])
		}
		if unchanged {
			after[i] = before[i]
		} else if len(after) > 0 && err == nil {
			err = s.masker.apply(mask, &after[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}
