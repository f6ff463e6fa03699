package query

import (
	"context"
	"sync"

	"github.com/binlogd/binlogd/server/internal/logstyle"
)

// loggingVariables say how changes are logged, by which change-data-capture tools
// decide whether to start and how to decode.
func (st *statement) loggingVariables() map[string]variable {
	var once sync.Once
	var style logstyle.Style
	part := func(field *string) variable {
		return variable{perSession: true, load: func(ctx context.Context) value {
			once.Do(func() { style = st.logStyle(ctx) })
			return text(*field)
		}}
	}
	variables, defaults := map[string]variable{"binlog_format": part(&style.Format)}, logstyle.Default(st.release)
	if defaults.RowImage != "" {
		variables["binlog_row_image"] = part(&style.RowImage)
	}
	if defaults.RowMetadata != "" {
		variables["binlog_row_metadata"] = part(&style.RowMetadata)
	}
	return variables
}

// logStyle prefers the source's word, but not for an account whose log ends in the past.
func (st *statement) logStyle(ctx context.Context) logstyle.Style {
	defaults := logstyle.Default(st.release)
	if source := st.server.Source(); source != nil && source.BinlogFormat != "" && !st.stopped {
		return logstyle.Style{Format: source.BinlogFormat, RowImage: source.RowImage, RowMetadata: source.RowMetadata}.Or(defaults)
	}
	seen, err := logstyle.Infer(ctx, st.server.Archive, st.archive.End)
	if err != nil {
		st.client.Log.WithError(err).Warn("cannot read all the newest changes, from which binlog_format is told")
	}
	return seen.Or(defaults)
}
