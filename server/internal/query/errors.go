package query

import (
	"errors"
	"slices"

	"github.com/dolthub/vitess/go/mysql"
)

// Limits on what one client can make the server hold or compute.
const (
	// MaxStatementBytes is the length of the longest statement that is read.
	MaxStatementBytes = 256 << 10

	maxTokens         = 8192
	maxDepth          = 256
	maxPatternBytes   = 256
	maxEvaluatedBytes = 16 << 20
	maxVariables      = 1024
	maxVariableBytes  = 4 << 20
)

// Error numbers that vitess has no name for.
const (
	erCommandFailed    = 1220
	erWrongParamCount  = 1582
	erMalformedGTIDSet = 1772
)

// sqlStates holds the states that real servers send in place of HY000.
var sqlStates = map[int]string{
	mysql.ERDBAccessDenied:   mysql.SSClientError,
	mysql.ERBadFieldError:    mysql.SSBadFieldError,
	mysql.ERDataOutOfRange:   mysql.SSDataOutOfRange,
	mysql.EREmptyQuery:       mysql.SSClientError,
	mysql.ERNotSupportedYet:  mysql.SSClientError,
	mysql.ERParseError:       mysql.SSClientError,
	mysql.ERQueryInterrupted: "70100",
	erWrongParamCount:        mysql.SSClientError,
}

func refuse(code int, format string, args ...any) *mysql.SQLError {
	return mysql.NewSQLError(code, sqlStates[code], format, args...)
}

func unserved(what string) error {
	return refuse(mysql.ERNotSupportedYet, "binlogd does not serve %.80s. It has binary logs and no tables, and answers "+
		"SELECT of variables and functions, SET, KILL, and SHOW for variables, status, binary logs, binlog events, replicas, processes and grants", what)
}

// isUnserved reports whether a real server might have answered instead.
func isUnserved(err error) bool {
	refusal, ok := errors.AsType[*mysql.SQLError](err)
	return ok && slices.Contains([]int{mysql.ERNotSupportedYet, mysql.ERParseError, mysql.ERUnknownSystemVariable}, refusal.Num)
}

func overLimit(limit int, what string) error {
	return refuse(mysql.EROutOfResources, "binlogd allows at most %d %s", limit, what)
}
