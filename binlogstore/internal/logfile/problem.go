package logfile

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

var (
	// ErrEmpty is the error of an archive that holds no binlog yet.
	ErrEmpty = errors.New("the archive is empty")
	// ErrNotFound matches the error for a file, position, GTID or time that is
	// not in the archive, or no longer is.
	ErrNotFound = errors.New("not in the archive")
	// ErrAhead matches those among them for a position past the archive's end,
	// which it may yet reach.
	ErrAhead = errors.New("past the end of the archive")
)

type notFoundError string

func (e notFoundError) Error() string      { return string(e) }
func (notFoundError) Is(target error) bool { return target == ErrNotFound }

type aheadError struct{ error }

func (e aheadError) Unwrap() []error { return []error{e.error, ErrAhead} }

// NotFound returns an error that matches ErrNotFound.
func NotFound(format string, args ...any) error { return notFoundError(fmt.Sprintf(format, args...)) }

// A ProblemKind tells gaps from damage.
type ProblemKind string

// The kinds of Problem.
const (
	// ProblemGap is a break between two files.
	ProblemGap ProblemKind = "gap"
	// ProblemDamage is a range of a file, or a whole file, that cannot be served.
	ProblemDamage ProblemKind = "damage"
)

// A Problem is a place past which history cannot be replayed.
type Problem struct { //nolint:errname // as often listed and shown as returned
	// Kind tells a gap from damage.
	Kind ProblemKind
	// Position is where valid history ends, and Resume where it begins again.
	Position, Resume binlog.Position
	// Missing are the transactions that are lost, where the next file's head
	// tells. For damage they are those of all the damage in the file.
	Missing gtid.Set
	// Accepted is whether the operator has chosen to fetch on past this gap. It
	// stops readers like any other.
	Accepted bool

	// Message says where the problem is and what it is, and Hint what to do about it.
	Message, Hint string

	// objectLost is whether the problem ends once the file's object is back in the bucket.
	objectLost bool
	needsKey   bool
}

// NeedsKeyring reports whether the file is encrypted by its server, so that nothing may be wrong with it.
func (p *Problem) NeedsKeyring() bool { return p.needsKey }

// Error says where the problem is, what it is, and what to do about it.
func (p *Problem) Error() string {
	text := p.Message
	if p.Hint != "" {
		text += "; " + p.Hint
	}
	if !p.Missing.IsEmpty() {
		text += "; the missing transactions are " + p.Missing.Describe()
	}
	return text
}

const restoreFile = "restore this file from the source or a backup"

// DamageProblem describes damage in the file.
func (f *File) DamageProblem(d index.Damage) *Problem {
	p := &Problem{Kind: ProblemDamage, Position: f.At(d.Offset), Resume: f.At(d.End)}
	if d.Unusable {
		p.Message, p.needsKey = fmt.Sprintf("%s cannot be served: %v", f.Name, d.Cause), errors.Is(d.Cause, index.ErrEncrypted)
	} else {
		p.Message, p.Hint = fmt.Sprintf("%s is damaged at %d: %v", f.Name, d.At, d.Cause), restoreFile
	}
	return p
}

// HeadlessProblem is for a file that stops before its first event, though it is
// not the newest.
func (f *File) HeadlessProblem(v *View) *Problem {
	return f.DamageProblem(index.Damage{At: v.End, End: v.Size, Cause: errors.New("it ends before its first event")})
}

// ResumingIn returns p, which is damage in f, with positions at which a reader can
// stand. A file without a head has none but its start, so history resumes in next,
// which may be nil.
func (f *File) ResumingIn(next *File, p *Problem) *Problem {
	if f.View().Usable() {
		return p
	}
	placed := *p
	placed.Position = f.At(binlog.FirstOffset)
	if next != nil {
		placed.Resume = next.At(binlog.FirstOffset)
	}
	return &placed
}

// IsRemoved reports whether a read failed because its file is gone.
func IsRemoved(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrNotFound) }

// Removed returns the error for a reader whose file has left the archive. It matches ErrNotFound.
func Removed(name string) error {
	return NotFound("%s was purged or replaced while it was being read", name)
}
