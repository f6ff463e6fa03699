package appender

import (
	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/binlogstore/internal/manifest"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// Source returns what SetSource last recorded. Any goroutine may call it.
func (w *Appender) Source() manifest.Source { return w.archive.Manifest().Source }

// Origin returns the server that the newest file came from, and whether the file
// was rewritten.
func (w *Appender) Origin() (from manifest.Source, rewritten bool) {
	if w.current == nil {
		return manifest.Source{}, false
	}
	o := w.archive.Manifest().OriginOf(w.current.Number)
	return o.Source, o.File != ""
}

// SetSource records the origin of the files begun from now on. Its GTID mode
// becomes the archive's.
func (w *Appender) SetSource(source manifest.Source) error {
	if w.Source() == source {
		return nil
	}
	return w.SaveManifest(w.archive.Manifest().WithSource(source))
}

// Unlogged returns what SetUnlogged has recorded. Any goroutine may call it.
func (w *Appender) Unlogged() gtid.Set { return w.archive.Manifest().Unlogged }

// SetUnlogged records the GTIDs that the archive's first source has, and has never
// logged, as after being loaded from a dump. MySQL leaves those out of every file's
// head. They count as purged from then on.
func (w *Appender) SetUnlogged(set gtid.Set) error {
	m := *w.archive.Manifest()
	if m.Unlogged.Equal(set) {
		return nil
	}
	m.Unlogged = set
	return w.SaveManifest(&m)
}

// SaveManifest makes m the archive's manifest, durably.
func (w *Appender) SaveManifest(m *manifest.Manifest) error {
	a := w.archive
	if m == a.Manifest() {
		return nil
	}
	if err := w.checkLock(); err != nil {
		return err
	}
	err := m.Write(a.FS, a.Dir.StatePath(localdir.ManifestName))
	w.rememberManifest() // it may have been replaced even if the write has failed
	if err != nil {
		return err
	}
	a.SetManifest(m)
	return nil
}
