package query

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/dolthub/vitess/go/sqltypes"
	"github.com/dolthub/vitess/go/vt/sqlparser"
)

type namedVariable struct {
	name string
	variable
}

func (v *namedVariable) column(ctx context.Context, qualifier, name string) (value, bool) {
	switch {
	case qualifier != "":
	case strings.EqualFold(name, "variable_name"):
		return text(v.name), true
	case strings.EqualFold(name, "value"):
		return text(v.showValue(ctx)), true
	}
	return sqltypes.NULL, false
}

// showVariables answers SHOW VARIABLES and SHOW STATUS from all that they could list.
func (st *statement) showVariables(ctx context.Context, words tokens, all map[string]variable) (*sqltypes.Result, error) {
	filter, err := st.showFilter(words)
	if err != nil {
		return nil, err
	}
	// orchestrator knows a binlog server by this row, and then never promotes it. No other client is to see it.
	if filter != nil && strings.EqualFold(filter.Like, "maxscale%") && words.contain("variables") {
		all = map[string]variable{"MAXSCALE_VERSION": textVar(versionText(st.archive.ServerVersion))}
	}
	var rows [][]value
	for _, name := range slices.Sorted(maps.Keys(all)) {
		st.row = &namedVariable{name, all[name]}
		wanted, err := st.wantsRow(ctx, name, filter)
		if err != nil {
			return nil, err
		}
		if isTrue(wanted) {
			rows = append(rows, []value{text(name), text(all[name].showValue(ctx))})
		}
	}
	return resultSet([]string{"Variable_name", "Value"}, rows...), nil
}

// showFilter takes a pattern from the words, because there it may have been bound
// to a ?, which the parser does not allow.
func (st *statement) showFilter(words tokens) (*sqlparser.ShowFilter, error) {
	like := slices.IndexFunc(words, func(t token) bool { return t.is("like") })
	if like > 0 && like == len(words)-2 && words[like+1].kind == sqlparser.STRING &&
		(words[like-1].is("variables") || words[like-1].is("status")) {
		return &sqlparser.ShowFilter{Like: words[like+1].text}, nil
	}
	parsed, err := parse(st.sql)
	if err != nil {
		return nil, err
	}
	tree, ok := parsed.(*sqlparser.Show)
	if !ok {
		return nil, unsupported("this form of SHOW")
	}
	return tree.Filter, nil
}

func (st *statement) wantsRow(ctx context.Context, name string, filter *sqlparser.ShowFilter) (value, error) {
	switch {
	case filter == nil:
		return boolean(true), nil
	case filter.Filter != nil:
		return st.eval(ctx, filter.Filter, 0)
	}
	return st.like([]value{text(name), text(filter.Like)})
}
