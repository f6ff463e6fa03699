package transform

import (
	"cmp"

	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A tablePlan is what happens to the row events of one Table_map.
type tablePlan struct {
	// revision is the decoder's when the plan was made.
	revision any
	name     table.Name
	logged   *rows.Table
	hidden   bool
	// body, unless nil, replaces that of the Table_map.
	body []byte
	// masks and omits are nil, or have an entry for each column.
	masks []*columnMask
	omits []omission
	// unchecked has, by kind, whether events are sent with foreign_key_checks off.
	unchecked [rows.Delete + 1]bool
	// lost has, by kind, the cascade that a replica would not repeat.
	lost [rows.Delete + 1]lostCascade
	// writes is nil unless dependencies can be computed from its rows.
	writes *writeKeys
}

func (s *Stream) newPlan(logged *rows.Table, e *decode.Event) (p *tablePlan, err error) {
	known, in := s.decoder.Mapped(), s.scopeAt(inside(e))
	p = &tablePlan{revision: s.decoder.Revision(), logged: logged, name: table.Name{Database: logged.Database, Name: logged.Name}}
	p.lost[rows.Update], p.lost[rows.Delete] = in.lostCascadeOf(p.name, rows.Update), in.lostCascadeOf(p.name, rows.Delete)
	if p.hidden = !in.Sees(p.name); p.hidden {
		return p, nil
	}
	if p.masks, err = in.masksOf(known); err != nil {
		return nil, err
	}
	if in.lacksParent(known.Definition) {
		p.unchecked[rows.Insert], p.unchecked[rows.Update] = true, !in.cascadesOnUpdate(p.name)
	}
	if s.dependencies != nil {
		p.writes = in.writeKeysOf(known.Definition)
	}
	p.omits = s.damage.omissions(p.name, known.Definition, logged)
	p.body, err = in.tableMapBody(known, cmp.Or(logged.Source, logged), e)
	return p, err
}

// tableMapBody returns nil if the event stays as it is.
func (s scope) tableMapBody(known schema.Table, logged *rows.Table, e *decode.Event) ([]byte, error) {
	database, addsMetadata := s.sentName(logged.Database), s.fullMetadata && !logged.HasNames()
	if err := s.checkName(logged.Database); err != nil || database == logged.Database && !addsMetadata {
		return nil, err
	}
	var m binlog.TableMapEvent
	err := m.Decode(e.Format, e.Data)
	if m.Database = []byte(database); addsMetadata && err == nil {
		what := "cannot add the metadata of " + format(known.Name)
		if known.Definition == nil {
			return nil, refuseUnknown(what, known.Unknown)
		}
		if m.Optional, err = known.Definition.FullMetadata(logged, s.version); err != nil {
			return nil, refuseUnknown(what, err.Error())
		}
	}
	return m.AppendBody(nil), err
}
