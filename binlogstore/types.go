package binlogstore

import (
	"github.com/binlogd/binlogd/binlogstore/internal/appender"
	"github.com/binlogd/binlogd/binlogstore/internal/fileset"
	"github.com/binlogd/binlogd/binlogstore/internal/importer"
	"github.com/binlogd/binlogd/binlogstore/internal/localdir"
	"github.com/binlogd/binlogd/binlogstore/internal/logfile"
	"github.com/binlogd/binlogd/binlogstore/internal/manifest"
	"github.com/binlogd/binlogd/binlogstore/internal/objstore"
	"github.com/binlogd/binlogd/binlogstore/internal/repair"
	"github.com/binlogd/binlogd/binlogstore/internal/rewrite"
)

// These are declared in the packages that produce them, and named here so that callers need one import.
type (
	// A Problem is a gap or damage: a position past which history cannot be replayed.
	Problem = logfile.Problem //nolint:errname // as often listed and shown as returned
	// A ProblemKind tells gaps from damage.
	ProblemKind = logfile.ProblemKind
	// A Storage is the form in which a file is kept.
	Storage = localdir.Storage
	// A Loss is history that another program removed or replaced on disk while the archive was being served.
	Loss = fileset.Loss
	// A Source is a server from which binlogs are fetched.
	Source = manifest.Source
	// Orphans are transactions that were moved out of the archive because a new primary never got them.
	Orphans = manifest.Orphans
	// SourceNames are the names that servers have given to files which the archive holds rewritten or not at all.
	SourceNames = manifest.SourceNames
	// BeginOptions say on what terms a Writer or a Rewriter takes a file.
	BeginOptions = appender.BeginOptions
	// A Rewriter continues the archive from a server whose files are not the archive's.
	Rewriter = rewrite.Rewriter
	// A Fingerprint is what replication preserves of a transaction.
	Fingerprint = rewrite.Fingerprint
	// A CacheMemory bounds what several archives keep, in all, of what they have read from buckets.
	CacheMemory = objstore.Memory
	// A Fetcher writes one of the source's binlogs, for a repair.
	Fetcher = repair.Fetcher
	// An ImportResult says what became of one file.
	ImportResult = importer.Result
	// An ImportAction is what an import does with a file.
	ImportAction = importer.Action
)

// The values of ProblemKind, Storage and ImportAction.
const (
	ProblemGap    = logfile.ProblemGap
	ProblemDamage = logfile.ProblemDamage

	StoragePlain      = localdir.StoragePlain
	StorageCompressed = localdir.StorageCompressed
	StorageBucket     = localdir.StorageBucket

	ImportCopy    = importer.Copy
	ImportReplace = importer.Replace
	ImportRewrite = importer.Rewrite
	ImportSkip    = importer.Skip
)

// OwnPrefix before a file's name says that the archive's file is meant, and not a source's of that name.
const OwnPrefix = manifest.OwnPrefix

var (
	// ErrEmpty is the error of an archive that holds no binlog yet.
	ErrEmpty = logfile.ErrEmpty
	// ErrNotFound matches the error for a file, position, GTID or time that is not in the archive, or no longer is.
	ErrNotFound = logfile.ErrNotFound
	// ErrAhead matches those among them for a position past the archive's end, which it may yet reach.
	ErrAhead = logfile.ErrAhead
	// ErrNotOwned is the error for purging a read-only directory or a bucket.
	ErrNotOwned = fileset.ErrNotOwned
	// ErrModified matches the Writer's error when another program has changed the open file or the directory.
	ErrModified = fileset.ErrModified
	// ErrNoCopy matches the error of a repair for which the source has no good copy.
	ErrNoCopy = repair.ErrNoCopy
)
