package rewrite

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io/fs"

	"github.com/binlogd/binlogd/binlogstore/internal/fileset"
	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/binlogstore/internal/manifest"
	"github.com/binlogd/binlogd/internal/vfs"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// CheckpointName is that of the Checkpoint in the state directory.
const CheckpointName = "checkpoint"

// A Checkpoint is the last transaction that a Rewriter has seen, in the source's
// own coordinates. Like the mark it is written after the sync and never synced:
// one that lags or is lost only means reading more again.
//
//	CRC-32C:4  JSON
type Checkpoint struct {
	Source manifest.Source `json:"source"`
	Start  binlog.Position `json:"start"`
	// Hash is the CRC-32C of the transaction as the source has it.
	Hash uint32 `json:"hash"`
	// GTID identifies it instead, if it was or is now Transformed.
	GTID        string `json:"gtid,omitempty"`
	Transformed bool   `json:"transformed,omitempty"`
	// Count is its place among the file's transactions from a manual join on.
	Count int64 `json:"count,omitempty"`
	// Archive is where the archive ended then.
	Archive binlog.Position `json:"archive"`
	// Level is gtidDeduper's, and stands in for the file's head, which is not sent again.
	Level gtid.Set `json:"level,omitzero"`
}

func (c Checkpoint) isRepeatedBy(again Checkpoint) bool {
	return c.Hash == again.Hash || (c.Transformed || again.Transformed) && c.GTID == again.GTID
}

// CheckpointOf returns where, in the files of source, a Rewriter can continue, or the zero Position.
func CheckpointOf(files *fileset.Set, source manifest.Source) binlog.Position {
	return readCheckpoint(files, source).Start
}

func readCheckpoint(files *fileset.Set, source manifest.Source) Checkpoint {
	var c Checkpoint
	stored, err := vfs.ReadFile(files.FS, files.Dir.StatePath(CheckpointName))
	if err != nil || len(stored) < 4 || binary.LittleEndian.Uint32(stored) != index.Checksum(0, stored[4:]) ||
		json.Unmarshal(stored[4:], &c) != nil || !c.Source.SameServer(source) || c.Source.JoinedAt != source.JoinedAt {
		return Checkpoint{}
	}
	// Recovery may have cut off what the checkpoint counts on.
	then, _ := binlog.ParseFileName(c.Archive.File)
	if now := files.List().Newest(); now == nil || now.Number < then.Number || now.Number == then.Number && now.View().End < c.Archive.Offset {
		return Checkpoint{}
	}
	return c
}

func (r *Rewriter) writeCheckpoint(c Checkpoint) {
	files := r.files
	c.Archive = r.w.End()
	content, err := json.Marshal(c)
	if err == nil {
		content = append(binary.LittleEndian.AppendUint32(nil, index.Checksum(0, content)), content...)
		err = vfs.WriteFile(files.FS, files.Dir.StatePath(CheckpointName), content)
	}
	if err != nil {
		files.Log.WithError(err).Debug("the checkpoint lags")
	}
}

// DropCheckpoint makes the source find the archive's end anew, and so show that it
// has what was imported. From the checkpoint it would only have to continue itself.
func DropCheckpoint(files *fileset.Set) error {
	path := files.Dir.StatePath(CheckpointName)
	if _, err := files.FS.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return vfs.Replace(files.FS, path, bytes.NewReader(nil))
}
