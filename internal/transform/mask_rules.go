package transform

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/schema/table"
)

// A method is how a column is masked.
type method string

const (
	methodNull     method = "null"
	methodConstant method = "constant"
	methodHash     method = "hash"
	methodEmail    method = "email"
	// methodKeep makes an exception to another rule.
	methodKeep method = "keep"
)

// keepsKeys reports whether equal values stay equal, and different ones different.
func (m method) keepsKeys() bool { return m == methodHash || m == methodEmail }

type maskRule struct {
	pattern  sqlparse.ColumnPattern
	method   method
	constant string
	optional bool
}

func (r *maskRule) String() string { return r.pattern.String() + "=" + string(r.method) }

func (t *Transform) addMask(text string) error {
	text, optional := cutOptional(text)
	pattern, how, err := sqlparse.ParseColumnPattern(text)
	if err != nil {
		return err
	}
	name, constant, hasValue := strings.Cut(strings.TrimRight(how, "\r\n"), ":")
	r := &maskRule{pattern, method(strings.ToLower(strings.TrimSpace(name))), constant, optional}
	switch {
	case !slices.Contains([]method{methodNull, methodConstant, methodHash, methodEmail, methodKeep}, r.method), hasValue != (r.method == methodConstant):
		return errors.New("want DATABASE.TABLE.COLUMN=METHOD, where METHOD is null, constant:VALUE, hash, email or keep")
	case r.method.keepsKeys() && len(t.key) < MinKeyBytes:
		return fmt.Errorf("%s needs a mask-key-file with a secret of at least %d characters; `openssl rand -hex 32` prints one", r.method, MinKeyBytes)
	}
	t.masks = append(t.masks, r)
	return nil
}

// ruleNaming returns the last rule that matches a column under its own name, or nil.
func (t *Transform) ruleNaming(name table.Name, column string) *maskRule {
	names := withOriginals(name)
	for _, r := range slices.Backward(t.masks) {
		if slices.ContainsFunc(names, func(n table.Name) bool { return r.pattern.Match(n, column) }) {
			return r
		}
	}
	return nil
}

// ruleFor returns the rule that names a column or, without one, a mask that it has under another name.
func (t *Transform) ruleFor(name table.Name, column string, others *schema.Ancestry) *maskRule {
	if own := t.ruleNaming(name, column); own != nil {
		return own
	}
	var kept *maskRule
	columns := others.NamesOf(column)
	for _, name := range append([]table.Name{name}, others.Tables...) {
		for _, column := range columns {
			if r := t.ruleNaming(name, column); r.masks() {
				return r
			} else if r != nil {
				kept = r
			}
		}
	}
	return kept
}

// masks is false for nil.
func (r *maskRule) masks() bool { return r != nil && r.method != methodKeep }

// masksIn reports whether a mask may apply to a table or, for an empty Name, to one in a database.
func (t *Transform) masksIn(name table.Name) bool {
	names := withOriginals(name)
	return slices.ContainsFunc(t.masks, func(r *maskRule) bool {
		return r.masks() && slices.ContainsFunc(names, func(n table.Name) bool { return r.pattern.Tables.Match(n.Database, n.Name) })
	})
}
