package transform

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
)

// Rules are a transform as an operator writes it; see server.Transform.
type Rules struct {
	Include, Exclude []string
	RenameDB         []string
	Mask             []string
	MaskKey          []byte
	FullRowMetadata  bool
	Dependencies     bool
	NotSecret        bool
}

// IsZero reports whether r leaves everything as it is.
func (r Rules) IsZero() bool {
	return len(r.Include)+len(r.Exclude)+len(r.RenameDB)+len(r.Mask) == 0 && !r.FullRowMetadata && !r.Dependencies
}

// A Transform is a set of rules that have been parsed. It is safe for concurrent use.
type Transform struct {
	include, exclude sqlparse.TablePatterns
	renames          []rename
	masks            []*maskRule
	key              []byte
	fullMetadata     bool
	dependencies     bool
	notSecret        bool
	// required are the exclusions that must match a table.
	required sqlparse.TablePatterns
}

// MinKeyBytes is the shortest mask key. Whoever can guess the key can test guesses at the masked values.
const MinKeyBytes = 16

// New returns nil if the rules are zero. Its errors never quote the key.
func New(r Rules) (t *Transform, err error) {
	if r.IsZero() {
		return nil, nil
	}
	t = &Transform{key: r.MaskKey, fullMetadata: r.FullRowMetadata, dependencies: r.Dependencies, notSecret: r.NotSecret}
	if t.include, err = sqlparse.ParseTablePatterns(r.Include...); err != nil {
		return nil, fmt.Errorf("include: %w", err)
	}
	for _, text := range r.Exclude {
		text, optional := cutOptional(text)
		patterns, err := sqlparse.ParseTablePatterns(text)
		if err != nil {
			return nil, fmt.Errorf("exclude: %w", err)
		}
		if t.exclude = append(t.exclude, patterns...); !optional && !r.NotSecret {
			t.required = append(t.required, patterns...)
		}
	}
	for _, text := range r.RenameDB {
		if err := t.addRename(text); err != nil {
			return nil, fmt.Errorf("rename-db %.200q: %w", text, err)
		}
	}
	for _, text := range r.Mask {
		if err := t.addMask(text); err != nil {
			return nil, fmt.Errorf("mask %.200q: %w", text, err)
		}
	}
	return t, nil
}

var optionalPrefix = regexp.MustCompile(`(?i)^\s*optional:\s*`)

// cutOptional removes the mark of a rule that need not match anything.
func cutOptional(text string) (rule string, optional bool) {
	prefix := optionalPrefix.FindString(text)
	return text[len(prefix):], prefix != ""
}

// keepsSecrets reports whether copies of what is masked or excluded must not reach the reader either.
func (t *Transform) keepsSecrets() bool { return len(t.masks) > 0 || t.filters() && !t.notSecret }

func (t *Transform) filters() bool { return len(t.include)+len(t.exclude) > 0 }

// hides reports whether some of the log's values must not reach the reader.
func (t *Transform) hides() bool { return t.filters() || len(t.masks) > 0 }

// HidesLog reports whether the reader must not see the log's own events and statements. t may be nil.
func (t *Transform) HidesLog() bool { return t != nil && (t.hides() || len(t.renames) > 0) }

// AddsMetadata reports whether every Table_map is sent with full metadata. t may be nil.
func (t *Transform) AddsMetadata() bool { return t != nil && t.fullMetadata }

// KeepsSizes reports whether every event that is not compressed stays as large as it is. t may be nil.
func (t *Transform) KeepsSizes() bool { return t == nil || !t.HidesLog() && !t.fullMetadata }

// IsSequential reports whether what is sent of a transaction depends on those before it.
func (t *Transform) IsSequential() bool { return t != nil && t.dependencies }

// SourceName returns the name that one of the reader's databases has in the log, or "" if it is none of those. t may be nil.
func (t *Transform) SourceName(database string) string {
	if t == nil {
		return database
	}
	if i := slices.IndexFunc(t.renames, func(r rename) bool { return r.to == database }); i >= 0 {
		return t.renames[i].from
	} else if t.sentName(database) != database {
		return ""
	}
	return database
}

// SentName returns the name under which the reader gets a table. t may be nil.
func (t *Transform) SentName(name table.Name) table.Name {
	if t != nil {
		name.Database = t.sentName(name.Database)
	}
	return name
}

// A rename gives a database another name. from matches in any letter case, unless exact.
type rename struct {
	from, to string
	exact    bool
}

func (r rename) matches(database string) bool {
	return database == r.from || !r.exact && strings.EqualFold(database, r.from)
}

var renamePattern = regexp.MustCompile("^\ufeff?\\s*" + databasePattern + `\s*(?:=|->)\s*` + databasePattern + `\s*$`)

const databasePattern = "(`(?:[^`]|``)+`|[^`=,.*%?'\"\\s>]+)"

func (t *Transform) addRename(text string) error {
	const maxName = 64
	parts := renamePattern.FindStringSubmatch(text)
	if parts == nil || !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return r == 0 || r > 0xffff }) {
		return errors.New("want FROM=TO, with the names of two databases; put backticks around a name that has spaces, dots or other symbols")
	}
	unquote := func(name string) string {
		if name[0] != '`' {
			return name
		}
		return strings.ReplaceAll(name[1:len(name)-1], "``", "`")
	}
	r := rename{from: unquote(parts[1]), to: unquote(parts[2]), exact: parts[1][0] == '`'}
	switch {
	case utf8.RuneCountInString(r.to) > maxName:
		return fmt.Errorf("a database's name has at most %d characters", maxName)
	case schema.IsSystemDatabase(strings.ToLower(r.to)):
		return fmt.Errorf("%s belongs to the replica itself; choose another name", r.to)
	}
	for _, other := range t.renames {
		if other == r {
			return nil
		} else if other.matches(r.from) || strings.EqualFold(other.to, r.to) {
			return fmt.Errorf("%s is renamed to %s too; each database needs one name of its own", other.from, other.to)
		}
	}
	t.renames = append(t.renames, r)
	return nil
}

// sentName returns the name under which the reader gets a database.
func (t *Transform) sentName(database string) string {
	for _, r := range t.renames {
		if r.matches(database) {
			return r.to
		}
	}
	return database
}

// checkName refuses a database that the reader gets under a name which another is renamed to.
func (t *Transform) checkName(database string) error {
	if slices.ContainsFunc(t.renames, func(r rename) bool { return r.matches(database) }) {
		return nil
	}
	for _, r := range t.renames {
		if r.to == database {
			return refuse("%s is renamed to %s, and the source has a database of that name too; exclude %s or rename it",
				r.from, r.to, format(table.Name{Database: database}))
		}
	}
	return nil
}
