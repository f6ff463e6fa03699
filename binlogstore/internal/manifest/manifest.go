package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"

	"github.com/binlogd/binlogd/internal/vfs"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// FormatVersion is that of a directory that binlogd fills. A release opens every
// earlier version, and refuses later ones.
const FormatVersion = 1

// extendedVersion is that of such a directory once it is encrypted, or has orphans, a manual join or a run of origins.
const extendedVersion = 2

// A Source is a server from which binlogs are fetched.
type Source struct {
	// Address is the HOST:PORT at which it was reached.
	Address string `json:"address"`
	// ServerID and ServerUUID identify it at any address. MariaDB has no UUID.
	ServerID   uint32 `json:"server_id"`
	ServerUUID string `json:"server_uuid,omitempty"`
	// GTIDMode is MySQL's gtid_mode.
	GTIDMode string `json:"gtid_mode,omitempty"`
	// Standby is whether it has been read-only ever since it was chosen, so that
	// being so is no sign of a failover.
	Standby bool `json:"standby,omitempty"`
	// Node is the name and port of a Galera node, whose server id the other nodes may share.
	Node string `json:"node,omitempty"`
	// JoinedAt is the server's position at which an operator has said that it continues the archive.
	JoinedAt binlog.Position `json:"joined_at,omitzero"`
}

// A Manifest is what cannot be derived from the files. It never changes; a new
// one replaces it.
type Manifest struct {
	Version int `json:"version"`
	// Encrypted is whether all that is written must be.
	Encrypted bool `json:"encrypted,omitempty"`
	// BaseName is that of the files, once one has been begun.
	BaseName string `json:"base_name,omitempty"`
	// Source is the latest one.
	Source Source `json:"source"`
	// Origins has an entry for each file that was rewritten, or whose source
	// differs from that of the file before. Their numbers rise. The last may be
	// those of files that were about to be written, and never were.
	Origins []Origin `json:"origins,omitempty"`
	// SourceFiles has the newest file of each later source. Origins lacks one
	// that has brought no new transaction. These have no FirstFile.
	SourceFiles []Origin `json:"source_files,omitempty"`
	// AcceptedGaps names the file after each gap that the operator has accepted.
	AcceptedGaps []string `json:"accepted_gaps,omitempty"`
	// Unlogged is the history from before the archive that no head lists.
	Unlogged gtid.Set `json:"unlogged_gtids,omitzero"`
	// Orphans are in the order in which they were set aside.
	Orphans []Orphans `json:"orphans,omitempty"`
}

// An Origin says where the files from FirstFile on came from.
type Origin struct {
	FirstFile string `json:"first_file,omitempty"`
	Source    Source `json:"source"`
	// File is the source's name for a file that was rewritten.
	File string `json:"file,omitempty"`
}

// SameServer reports whether s and other are one server, at whatever address. A UUID
// outlasts a change of server_id; MariaDB servers and imported files have only the id.
func (s Source) SameServer(other Source) bool {
	sameNode := s.Node == other.Node || s.Node == "" || other.Node == ""
	return s.ServerUUID == other.ServerUUID && (s.ServerUUID != "" || s.ServerID == other.ServerID && sameNode)
}

// ImportedAddress stands in a file's origin where a fetched one has an address.
const ImportedAddress = "import"

// IsImport reports whether the files came from an import, and not over the network.
func (s Source) IsImport() bool { return s.Address == ImportedAddress }

// Read returns nil for a directory that is not ours.
func Read(fsys vfs.FS, path string) (*Manifest, error) {
	content, err := vfs.ReadFile(fsys, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot open the archive: %w", err)
	}
	return Parse(path, content)
}

// Parse decodes a manifest. path is for error messages.
func Parse(path string, content []byte) (*Manifest, error) {
	var stored Stored
	err := json.Unmarshal(content, &stored)
	switch m, valid := stored.expand(); {
	case stored.Version > extendedVersion:
		return nil, fmt.Errorf("%s has format version %d, and this binlogd knows %d; use a newer binlogd", path, stored.Version, extendedVersion)
	case err != nil || !valid || m.Version < 1:
		return nil, fmt.Errorf(`%s is damaged; restore it or, at the cost of the files' origins and accepted gaps, replace it with {"version":%d}`, path, FormatVersion)
	default:
		return m, nil
	}
}

// inForce drops each origin that a later one, with no higher a number, overrules.
func inForce(origins []Origin) []Origin {
	kept := origins[:0]
	for _, o := range origins {
		kept = append(kept[:originsBefore(kept, o.number())], o)
	}
	return kept
}

func (o Origin) number() uint64 {
	first, _ := binlog.ParseFileName(o.FirstFile)
	return first.Number
}

// originsBefore counts the origins of the files below a number.
func originsBefore(origins []Origin, number uint64) int {
	i, _ := slices.BinarySearchFunc(origins, number, func(o Origin, n uint64) int { return cmp.Compare(o.number(), n) })
	return i
}

func (m *Manifest) Write(fsys vfs.FS, path string) error {
	content, err := json.MarshalIndent(m.stored(), "", "  ")
	if err != nil {
		return err
	}
	return vfs.Replace(fsys, path, bytes.NewReader(append(content, '\n')))
}

// OriginOf returns the zero origin if it is not known, as in a nil manifest.
func (m *Manifest) OriginOf(number uint64) Origin {
	if m != nil {
		if i := originsBefore(m.Origins, number+1); i > 0 {
			return m.Origins[i-1]
		}
	}
	return Origin{}
}

// AcceptsGapBefore reports whether the operator has accepted a gap before the named file. m may be nil.
func (m *Manifest) AcceptsGapBefore(name string) bool {
	return m != nil && slices.Contains(m.AcceptedGaps, name)
}

// WithEncryption returns the manifest of an encrypted archive, or m if it is one.
func (m *Manifest) WithEncryption() *Manifest {
	if m.Encrypted {
		return m
	}
	next := *m
	next.Version, next.Encrypted = max(m.Version, extendedVersion), true
	return &next
}

// WithSource returns the manifest with another Source.
func (m *Manifest) WithSource(source Source) *Manifest {
	next := *m
	if next.Source = source; source.JoinedAt.File != "" {
		next.Version = extendedVersion
	}
	return &next
}

// WithFile returns the manifest that accounts for a new file, or m if it does.
func (m *Manifest) WithFile(name binlog.FileName, from Origin, afterGap bool) *Manifest {
	known := m.OriginOf(name.Number)
	from.FirstFile = name.Name
	newOrigin := known != from && (known.Source != from.Source || known.File != "" || from.File != "")
	newGap := afterGap && !m.AcceptsGapBefore(name.Name)
	if !newOrigin && !newGap && m.BaseName == name.Base {
		return m
	}
	next := *m
	next.BaseName = name.Base
	if newOrigin {
		next.Origins = slices.Concat(m.WithoutOriginsFrom(name.Number).Origins, []Origin{from})
	}
	if newGap {
		next.AcceptedGaps = append(slices.Clip(m.AcceptedGaps), name.Name)
	}
	return &next
}

// WithoutOriginsBefore forgets the origins of files that have been purged.
func (m *Manifest) WithoutOriginsBefore(oldest uint64) *Manifest {
	first := originsBefore(m.Origins, oldest+1) - 1
	if first <= 0 {
		return m
	}
	next := *m
	next.Origins = m.Origins[first:]
	return &next
}

// WithoutOriginsFrom forgets the origins of the files from a number on.
func (m *Manifest) WithoutOriginsFrom(number uint64) *Manifest {
	kept := originsBefore(m.Origins, number)
	if kept == len(m.Origins) {
		return m
	}
	next := *m
	next.Origins = m.Origins[:kept:kept]
	return &next
}

// FetchedName admits what servers call their logs, and nothing that could be
// a path, a hidden file or a terminal's control sequence.
var FetchedName = regexp.MustCompile(`^[^./\\\pC][^/\\\pC]{0,199}\.[0-9]{1,18}$`)
