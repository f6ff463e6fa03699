package point

import (
	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// sameSeries reports whether the server that wrote known could have written file.
func sameSeries(file, known string) bool {
	name, _ := binlog.ParseFileName(file)
	other, numbered := binlog.ParseFileName(known)
	return file == known || numbered && file == other.WithNumber(name.Number)
}

// EndOf returns the position after a transaction's last event.
func EndOf(t binlogstore.Transaction) binlog.Position {
	return binlog.Position{File: t.Position.File, Offset: t.End}
}
