package restore

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/binlogd/binlogd/internal/vfs"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

const recordFormat = 1

// A record is the state that one run against a target leaves for the next. It is written before the
// target is changed, and again after cleanup.
type record struct {
	Format int    `json:"format"`
	Target string `json:"target"`
	// From is the position of the first transaction, and After the GTID set that was given or inferred
	// as the start, if any. A resumed run keeps both.
	From  binlog.Position `json:"from"`
	After gtid.Set        `json:"after,omitzero"`
	// Next is the end of what has been applied. If Unsure, more may have been applied.
	Next   binlog.Position `json:"next"`
	Unsure bool            `json:"unsure,omitempty"`
	// Skipped are the values of --skip.
	Skipped []string `json:"skipped,omitempty"`
	// Backup identifies that of --backup, and Loading is whether its load has begun and not ended.
	Backup  string `json:"backup,omitempty"`
	Loading bool   `json:"loading,omitempty"`
	// Compacted is whether the target may lack the GTIDs of windows that it has applied since Next. It Had others before.
	Compacted bool     `json:"compacted,omitempty"`
	Had       gtid.Set `json:"had,omitzero"`
	// Began is when such a run started its channel, in Unix seconds by the target's clock.
	Began int64 `json:"began,omitempty"`
	// TemporaryTables were open at Next, and were dropped with the channel.
	TemporaryTables uint64 `json:"temporary_tables,omitempty"`
	// Undo holds the settings until they have been reverted.
	Undo []Setting `json:"undo,omitempty"`
	// SchedulerOff is whether a run has turned the event scheduler off, and none has turned it on again.
	SchedulerOff bool `json:"event_scheduler_off,omitempty"`
	// Fingerprint is the target's at the end of the run. It is zero if the run was killed.
	Fingerprint fingerprint `json:"mark,omitzero"`
}

func (r *Restore) recordPath() string {
	name := sha256.Sum256([]byte(r.target.identity()))
	return filepath.Join(r.archive.StateDir(), "restores", fmt.Sprintf("%x.json", name[:8]))
}

// readRecord returns nil if there is none.
func readRecord(path string) (*record, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var rec record
	err = json.Unmarshal(data, &rec)
	if err == nil && (rec.Format != recordFormat || rec.Next.File == "") {
		err = errors.New("unsupported format")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the restore record %s: %w; delete it if you are sure of the start",
			path, err)
	}
	return &rec, nil
}

// save replaces the record durably, or removes it if rec is nil.
func (r *Restore) save(rec *record) error {
	path := r.recordPath()
	if rec == nil {
		return os.RemoveAll(path)
	}
	rec.Format, rec.Target = recordFormat, r.opts.Target.Address
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = vfs.WriteJSON(path, rec, 0o600)
	}
	if err != nil {
		return fmt.Errorf("cannot write the restore record: %w; give a writable --state-dir", err)
	}
	return nil
}
