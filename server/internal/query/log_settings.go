package query

import (
	"context"
	"sync"
)

// loggingVariables returns binlog_format, binlog_row_image and binlog_row_metadata. CDC tools
// read them to decide whether to start and how to decode.
func (st *statement) loggingVariables() map[string]variable {
	var once sync.Once
	var style logSettings
	part := func(field *string) variable {
		return variable{perSession: true, load: func(ctx context.Context) value {
			once.Do(func() {
				if style = st.logSettings(ctx); st.transform().AddsMetadata() {
					style.rowMetadata = "FULL"
				}
			})
			return text(*field)
		}}
	}
	variables, defaults := map[string]variable{"binlog_format": part(&style.format)}, defaultLogSettings(st.version)
	if defaults.rowImage != "" {
		variables["binlog_row_image"] = part(&style.rowImage)
	}
	if defaults.rowMetadata != "" || st.transform().AddsMetadata() {
		variables["binlog_row_metadata"] = part(&style.rowMetadata)
	}
	return variables
}

// logSettings prefers the source's current values, except for an account whose log ends at a stop point.
func (st *statement) logSettings(ctx context.Context) logSettings {
	defaults := defaultLogSettings(st.version)
	if source := st.server.Source(); source != nil && source.BinlogFormat != "" && !st.stopped {
		return logSettings{
			format: source.BinlogFormat, rowImage: source.RowImage, rowMetadata: source.RowMetadata,
		}.or(defaults)
	}
	seen, err := inferLogSettings(ctx, st.server.Archive, st.archive.End)
	if err != nil {
		st.client.Log.WithError(err).Warn("cannot read the newest events to infer binlog_format")
	}
	return seen.or(defaults)
}
