package follower

import (
	"bytes"
	"errors"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/craft"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// importedAddress is the address in the origin of a file that was imported.
const importedAddress = "import"

// continuesImport reports whether the archive's newest file is an imported copy of one
// that the server has purged, so that its later files are to be copied as well. An
// import learns no UUID, and no bytes are left to compare: the server's oldest file
// has to show it.
func (a *attempt) continuesImport() (bool, error) {
	origin, rewritten := a.writer.Origin()
	state := a.archive.State()
	if origin.Address != importedAddress || rewritten || a.server.flavor() != state.Flavor {
		return false, nil
	}
	oldest, err := a.readHead("")
	switch {
	case showsOtherFiles(err):
		return false, nil
	case err != nil:
		return false, err
	case oldest.description.ServerID() != origin.ServerID, !follows(oldest.file, state.End.File), !a.forgottenBy(oldest).IsEmpty():
		return false, nil
	case oldest.file == a.writer.NextFile():
		return a.rotatedTo(oldest)
	case a.lacksNothingBefore(oldest):
		return a.adjoins(oldest), nil // where only the names leave a gap, rewriting leaves none
	default:
		return a.mayLeaveGap(), nil
	}
}

// rotatedTo reports whether the Rotate that ends the archive began h, and not just a
// file of that name: many servers have the same id. A server gives the two events the
// time of the statement that caused them.
func (a *attempt) rotatedTo(h head) (bool, error) {
	rotate, err := a.closingRotate()
	if err != nil {
		return false, archiveCause(err, a.writer.End().File)
	}
	return rotate.Timestamp() == h.description.Timestamp(), nil
}

// closingRotate reads the archive's last event, which must be a Rotate.
func (a *attempt) closingRotate() (binlog.Event, error) {
	at, next := a.writer.End(), binlog.Position{File: a.writer.NextFile(), Offset: binlog.FirstOffset}
	at.Offset -= int64(binlog.HeaderSize + len(craft.RotateBody(next)))
	if a.archive.State().Checksum {
		at.Offset -= binlog.ChecksumSize
	}
	cursor, err := a.archive.OpenCursor(a.ctx, at)
	if err != nil {
		return nil, err
	}
	defer cursor.Close()
	var rotate bytes.Buffer
	for rotate.Len() == 0 && (err == nil || errors.Is(err, binlogstore.ErrReindexed)) {
		if _, err = cursor.Next(a.ctx); err == nil {
			err = cursor.Send(a.ctx, &rotate)
		}
	}
	return rotate.Bytes(), err
}
