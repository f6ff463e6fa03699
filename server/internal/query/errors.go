package query

import (
	"errors"
	"slices"

	"github.com/dolthub/vitess/go/mysql"
)

// Error numbers that vitess has no name for.
const (
	erNotAReplica      = 1200
	erCommandFailed    = 1220
	erUnknownTimeZone  = 1298
	erWrongParamCount  = 1582
	erMalformedGTIDSet = 1772
)

// sqlStates holds the states that real servers send in place of HY000.
var sqlStates = map[int]string{
	mysql.ERDBAccessDenied:   mysql.SSClientError,
	mysql.ERBadFieldError:    mysql.SSBadFieldError,
	mysql.ERBadDb:            mysql.SSClientError,
	mysql.ERNoDb:             "3D000",
	mysql.ERNoSuchTable:      "42S02",
	mysql.ERDataOutOfRange:   mysql.SSDataOutOfRange,
	mysql.EREmptyQuery:       mysql.SSClientError,
	mysql.ERNotSupportedYet:  mysql.SSClientError,
	mysql.ERParseError:       mysql.SSClientError,
	mysql.ERQueryInterrupted: mysql.SSQueryInterrupted,
	erWrongParamCount:        mysql.SSClientError,
}

func refuse(code int, format string, args ...any) *mysql.SQLError {
	return mysql.NewSQLError(code, sqlStates[code], format, args...)
}

func unsupported(what string) error {
	return refuse(mysql.ERNotSupportedYet,
		"binlogd does not serve %.80s. It has binary logs and no table data, and answers SELECT of variables and "+
			"functions, SET, KILL, and SHOW for variables, status, binary logs, binlog events, replicas, "+
			"processes, grants and table definitions", what)
}

// asSQLError unwraps err, since vitess sends the error code of this type only.
func asSQLError(err error) *mysql.SQLError {
	if refusal, ok := errors.AsType[*mysql.SQLError](err); ok {
		return refusal
	}
	return refuse(mysql.ERUnknownError, "%v", err)
}

// isUnsupported reports whether a real server might have answered instead.
func isUnsupported(err error) bool {
	refusal, ok := errors.AsType[*mysql.SQLError](err)
	codes := []int{mysql.ERNotSupportedYet, mysql.ERParseError, mysql.ERUnknownSystemVariable}
	return ok && slices.Contains(codes, refusal.Num)
}
