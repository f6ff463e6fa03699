package query

import "strings"

// Split cuts a query into its statements, of which it returns at least one. A query
// that is too long stays whole, for a Session to refuse. The vitess tokenizer is not
// used, because some inputs cost it quadratic time, which only a Session guards against.
func Split(sql string) (statements []string) {
	if len(sql) > MaxStatementBytes {
		return []string{sql}
	}
	start, blank := 0, true
	for at := 0; at < len(sql); {
		size, filler := nextLexeme(sql[at:])
		if sql[at] != ';' {
			blank = blank && filler
		} else {
			if !blank {
				statements = append(statements, sql[start:at])
			}
			start, blank = at+1, true
		}
		at += size
	}
	if !blank || len(statements) == 0 {
		statements = append(statements, sql[start:])
	}
	return statements
}

// nextLexeme measures the quotation, comment or single byte with which sql starts,
// and reports whether it is mere filler.
func nextLexeme(sql string) (size int, filler bool) {
	through := func(from int, end string) int {
		_, rest, _ := strings.Cut(sql[from:], end)
		return len(sql) - len(rest)
	}
	switch first := sql[0]; {
	case first == '\'' || first == '"' || first == '`':
		return quotationSize(sql), false
	case first == '#', strings.HasPrefix(sql, "--") && (len(sql) == 2 || sql[2] <= ' '):
		return through(1, "\n"), true
	case strings.HasPrefix(sql, "/*"):
		return through(2, "*/"), !strings.HasPrefix(sql, "/*!") // that kind is executed
	default:
		return 1, first <= ' '
	}
}

// quotationSize takes a doubled quote for an end and a new start, which comes to the same.
func quotationSize(sql string) int {
	for at := 1; at < len(sql); at++ {
		if sql[at] == sql[0] {
			return at + 1
		}
		if sql[at] == '\\' && sql[0] != '`' {
			at++
		}
	}
	return len(sql)
}
