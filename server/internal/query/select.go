package query

import (
	"context"

	"github.com/dolthub/vitess/go/sqltypes"
	"github.com/dolthub/vitess/go/vt/sqlparser"
)

// selectRow answers a SELECT without tables, which has one row at most.
func (st *statement) selectRow(ctx context.Context, tree *sqlparser.Select) (*sqltypes.Result, error) {
	if len(tree.From) > 0 || tree.With != nil {
		return nil, unserved("SELECT from a table")
	}
	if tree.Into != nil || tree.Having != nil {
		return nil, unserved("SELECT with INTO or HAVING")
	}
	var titles []string
	var row []value
	for _, column := range tree.SelectExprs {
		column, ok := column.(*sqlparser.AliasedExpr)
		if !ok {
			return nil, unserved("SELECT *")
		}
		v, err := st.eval(ctx, column.Expr, 0)
		if err != nil {
			return nil, err
		}
		titles, row = append(titles, title(column)), append(row, v)
	}
	result := table(titles, row)
	keep, err := st.keepsRow(ctx, tree)
	if !keep {
		result.Rows = nil
	}
	return result, err
}

// title is the alias or else the expression as it was typed: drivers read by it.
func title(column *sqlparser.AliasedExpr) string {
	if !column.As.IsEmpty() {
		return column.As.String()
	}
	switch expr := column.Expr.(type) {
	case *sqlparser.ColName:
		return fullName(expr)
	case *sqlparser.SQLVal:
		return string(expr.Val)
	case *sqlparser.NotExpr:
		return "NOT " + column.InputExpression // the parser starts its copy after that word
	}
	return column.InputExpression
}

func (st *statement) keepsRow(ctx context.Context, tree *sqlparser.Select) (bool, error) {
	var conditions []sqlparser.Expr
	if tree.Where != nil {
		conditions = append(conditions, tree.Where.Expr)
	}
	if tree.Limit != nil {
		conditions = append(conditions, tree.Limit.Rowcount)
		if tree.Limit.Offset != nil {
			conditions = append(conditions, &sqlparser.NotExpr{Expr: tree.Limit.Offset})
		}
	}
	for _, condition := range conditions {
		if v, err := st.eval(ctx, condition, 0); err != nil || !isTrue(v) {
			return false, err
		}
	}
	return true, nil
}
