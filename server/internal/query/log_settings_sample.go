package query

import (
	"cmp"
	"slices"

	"github.com/binlogd/binlogd/internal/decode"
	"github.com/binlogd/binlogd/internal/decode/event"
	"github.com/binlogd/binlogd/internal/decode/rows"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// logSettings holds a server's binlog_format, binlog_row_image and binlog_row_metadata. No
// binlog states them, so they are inferred from the logged changes. An unknown value is empty.
type logSettings struct{ format, rowImage, rowMetadata string }

// or fills the empty values of s from other.
func (s logSettings) or(other logSettings) logSettings {
	return logSettings{
		cmp.Or(s.format, other.format), cmp.Or(s.rowImage, other.rowImage), cmp.Or(s.rowMetadata, other.rowMetadata),
	}
}

// defaultLogSettings returns a server version's defaults, and leaves empty the variables that it lacks.
func defaultLogSettings(r binlog.ServerVersion) logSettings {
	switch {
	case r.MySQLAtLeast(8, 0, 1):
		return logSettings{"ROW", "FULL", "MINIMAL"}
	case r.MySQLAtLeast(5, 7, 7):
		return logSettings{"ROW", "FULL", ""}
	case r.MariaDBAtLeast(10, 5, 0):
		return logSettings{"MIXED", "FULL", "NO_LOG"}
	case r.MariaDBAtLeast(10, 2, 4):
		return logSettings{"MIXED", "FULL", ""}
	case r.MySQLAtLeast(5, 6, 2), r.MariaDBAtLeast(10, 1, 6):
		return logSettings{"STATEMENT", "FULL", ""}
	}
	return logSettings{format: "STATEMENT"}
}

// A logSample is the settings that a segment of the log shows. Any session may set its own
// format and row image, so the sample keeps the least that a reader can rely on. Row metadata
// is global, so it keeps the newest.
type logSample struct {
	logSettings
	decoder rows.Decoder
}

func (v *logSample) add(e *decode.Event) error {
	switch kind := e.Data.Type(); {
	case kind == binlog.TypeTableMap:
		table, err := v.decoder.Map(e.Format, e.Data)
		if err == nil {
			v.addFormat("ROW")
			v.rowMetadata = metadataOf(table, e.Format.Flavor())
		}
		return err
	case rows.KindOf(kind) != 0 && defaultLogSettings(e.Format.Version).rowImage != "":
		changes, err := v.decoder.Open(e.Format, e.Data)
		if err == nil {
			v.rowImage = rowImages[max(slices.Index(rowImages, v.rowImage), imageOf(changes))]
		}
		return err
	case kind == binlog.TypeQuery, kind == binlog.TypeQueryCompressed, kind == binlog.TypeExecuteLoadQuery:
		query, err := event.ParseQuery(e.Format, e.Data)
		if err == nil && changesRows(query) {
			v.addFormat("STATEMENT")
		}
		return err
	}
	return nil
}

func (v *logSample) addFormat(format string) {
	if v.format != "" && v.format != format {
		format = "MIXED"
	}
	v.format = format
}

func changesRows(query event.Query) bool {
	_, effect := query.Analyze()
	return effect.Kind.Has(sqlparse.DML) && !effect.Kind.Has(sqlparse.DDL)
}

// The values of binlog_row_image, the fullest first.
const (
	fullImage = iota
	noBlobImage
	minimalImage
)

var rowImages = []string{fullImage: "FULL", noBlobImage: "NOBLOB", minimalImage: "MINIMAL"}

func imageOf(e *rows.Event) int {
	image := fullImage
	for i := range e.Table.Columns {
		if (e.Kind == rows.Insert || e.Before.Has(i)) && (e.Kind == rows.Delete || e.After.Has(i)) {
			continue
		}
		if kind := e.Table.Columns[i].Type; kind != rows.TypeBlob && kind != rows.TypeCompressedBlob {
			return minimalImage
		}
		image = noBlobImage
	}
	return image
}

func metadataOf(table *rows.Table, flavor gtid.Flavor) string {
	isDescribed := func(c rows.Column) bool { return c.Sign != rows.SignUnknown || c.Collation != 0 }
	switch {
	case table.HasNames():
		return "FULL"
	case flavor == gtid.MySQL || slices.ContainsFunc(table.Columns, isDescribed):
		return "MINIMAL"
	}
	return "NO_LOG"
}
