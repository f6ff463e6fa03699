package query

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/status"
	"github.com/binlogd/binlogd/protocol"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/dolthub/vitess/go/mysql"
	"github.com/dolthub/vitess/go/sqltypes"
	"github.com/dolthub/vitess/go/vt/sqlparser"
)

// A SourceControl carries out the statements that administer fetching, for the named account. An error
// that is a *protocol.Error keeps its code.
type SourceControl interface {
	// Stop returns once nothing more is being fetched. With receiverOnly, SHOW REPLICA STATUS still shows an applier.
	Stop(ctx context.Context, user string, receiverOnly bool) error
	// Start fetches again, up to until if that is set. With applierOnly it only shows the applier as running.
	Start(user string, applierOnly bool, until binlog.Position) error
	// Change takes the options of CHANGE REPLICATION SOURCE TO, in upper case and without SOURCE_ or MASTER_.
	Change(user string, options map[string]string) error
	// Reset returns to the configured sources.
	Reset(user string) error
}

var sourceStatements = []string{
	"stop replica", "stop slave", "start replica", "start slave", "reset replica", "reset slave", "change replication source to", "change master to",
}

// controlSource runs one of the sourceStatements.
func (st *statement) controlSource(ctx context.Context, words tokens) (*sqltypes.Result, error) {
	if !st.server.IsAdmin(st.client.User) {
		return nil, errNotAdmin("this statement")
	}
	control, user := st.server.SourceControl, st.client.User
	if control == nil {
		return nil, refuse(erNotAReplica, "The server is not configured as a replica; start binlogd serve with a --source")
	}
	if n := len(words) - 3; n > 0 && words[n:].hasPrefix("for channel") && words[n+2].text == "" {
		words = words[:n]
	}
	var err error
	switch rest := words[2:]; {
	case words.hasPrefix("change"):
		var options map[string]string
		if options, err = parseOptions(words[slices.IndexFunc(words, func(t token) bool { return t.is("to") })+1:]); err == nil {
			err = control.Change(user, options)
		}
	case words.hasPrefix("reset") && rest.equal("", "all"):
		err = control.Reset(user)
	case words.hasPrefix("stop") && rest.equal("", "io_thread", "io_thread , sql_thread", "sql_thread , io_thread"):
		err = control.Stop(ctx, user, rest.equal("io_thread"))
	case words.hasPrefix("stop") && rest.equal("sql_thread") && st.server.Source().State == status.Stopped:
		err = control.Stop(ctx, user, false)
	case words.hasPrefix("start"):
		err = st.startReplica(rest)
	default:
		err = refuse(mysql.ERNotSupportedYet, "binlogd has one channel and no applier; use STOP REPLICA [IO_THREAD] or RESET REPLICA [ALL]")
	}
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		return nil, refuse(int(refusal.Code), "%s", refusal.Message)
	}
	return okResult(), err
}

// startReplica takes the words after START REPLICA.
func (st *statement) startReplica(words tokens) error {
	errForm := refuse(mysql.ERNotSupportedYet, "binlogd takes START REPLICA [IO_THREAD | SQL_THREAD] [UNTIL SOURCE_LOG_FILE='…', SOURCE_LOG_POS=…]")
	var until binlog.Position
	if i := slices.IndexFunc(words, func(t token) bool { return t.is("until") }); i >= 0 {
		options, err := parseOptions(words[i+1:])
		if err != nil || len(options) != 2 {
			return errForm
		}
		if until, err = binlog.ParsePosition(options["LOG_FILE"] + ":" + options["LOG_POS"]); err != nil {
			return errForm
		}
		words = words[:i]
	}
	if !words.equal("", "io_thread", "sql_thread", "io_thread , sql_thread", "sql_thread , io_thread") {
		return errForm
	}
	return st.server.SourceControl.Start(st.client.User, words.equal("sql_thread"), until)
}

// parseOptions reads NAME = VALUE, …. Its errors quote nothing, since a password may be anywhere.
func parseOptions(words tokens) (map[string]string, error) {
	options := map[string]string{}
	for option := range slices.Chunk(words, 4) {
		if len(option) < 3 || option[0].kind == sqlparser.STRING || !option[1].is("=") || option[2].kind == sqlparser.LEX_ERROR || len(option) > 3 && !option[3].is(",") {
			break
		}
		name := strings.NewReplacer("SOURCE_", "", "MASTER_", "").Replace(strings.ToUpper(option[0].text))
		if options[name] = option[2].text; len(option) == 3 {
			return options, nil
		}
	}
	return nil, refuse(mysql.ERParseError, "You have an error in your SQL syntax; write options as in SOURCE_HOST='db2', SOURCE_PORT=3306")
}

func errNotAdmin(what string) error {
	return mysql.NewSQLError(mysql.ERSpecifiedAccessDenied, mysql.SSClientError,
		"Access denied; %s needs an account that is marked `admin: true` in binlogd's configuration file", what)
}

var namesPassword = regexp.MustCompile(`(?is)(password|identified\s).*`)

// withoutPassword returns a statement for a process list or the log. It ends where a password could follow.
func withoutPassword(sql string) string { return namesPassword.ReplaceAllString(sql, "$1 <secret>") }
