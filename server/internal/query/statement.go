package query

import (
	"context"
	"errors"
	"regexp"

	"github.com/dolthub/vitess/go/sqltypes"
	"github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/transform"
	"github.com/binlogd/binlogd/protocol"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// A statement is one execution. It sees the archive as it was at its start, so
// that the values in one answer agree with each other.
type statement struct {
	*Session
	sql        string
	arguments  []value
	send       func(*sqltypes.Result) error // takes the batches before the last
	archive    binlogstore.State
	stopped    bool  // whether archive ends at a stop point, past which nothing may be shown
	refusal    error // why nothing of the log may be shown, or nil
	version    binlog.ServerVersion
	budget     int                 // bytes that expressions may still produce
	row        row                 // the row that expressions are evaluated for, or nil
	serverVars map[string]variable // filled on first use
	view       *View               // filled on first use
	// answered is the table that the statement has asked about, and lastAnswered that of the statement before.
	answered, lastAnswered *answeredTable
	patterns               map[string]*regexp.Regexp
	subqueries             map[*sqlparser.Subquery]*relation
	// These count towards the limits on rows examined, bytes kept and levels of subqueries.
	examined, kept, nesting int
}

func (s *Session) newStatement(sql string) *statement {
	state := s.locks.state
	if !s.locks.held() {
		state = s.server.Archive.State()
	}
	return &statement{
		Session: s, sql: sql, archive: state, version: binlog.ParseServerVersion(state.ServerVersion),
		budget: maxEvaluatedBytes,
	}
}

// applyStop hides everything past the account's stop point. A refused account can still run the
// statements that a replica sends before its dump; the dump then fails with the reason.
func (st *statement) applyStop(ctx context.Context) (err error) {
	if st.client.ApplyStop == nil {
		return nil
	}
	st.stopped, err = st.client.ApplyStop(ctx, &st.archive)
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		st.stopped, st.refusal = true, refuse(int(refusal.Code), "%s", refusal.Message)
		return nil
	}
	return err
}

// transform returns the account's, or nil.
func (st *statement) transform() *transform.Transform {
	if st.client.Transform == nil {
		return nil
	}
	return st.client.Transform()
}

var (
	logStatusStatements = []string{"show master status", "show binary log status", "show binlog status"}
	logListStatements   = []string{"show binary logs", "show master logs"}
)

func showsLog(words tokens) bool {
	return words.equal(logStatusStatements...) || words.equal(logListStatements...) ||
		words.hasPrefix("show binlog events")
}

func (st *statement) run(ctx context.Context, words tokens) (*sqltypes.Result, error) {
	switch {
	case st.refusal != nil && showsLog(words):
		return nil, st.refusal
	case words.equal(logStatusStatements...):
		return st.showLogStatus(), nil
	case words.equal(logListStatements...):
		return st.showBinaryLogs(ctx)
	case words.hasPrefix("show binlog events"):
		return st.showEvents(ctx, words[3:])
	case words.equal("show replica status", "show slave status"):
		return st.showReplicaStatus(words.hasPrefix("show replica")), nil
	case words.equal("show all replicas status", "show all slaves status") && st.version.MariaDB:
		return st.showAllReplicasStatus(), nil
	case words.equal("show processlist", "show full processlist"):
		return st.showProcessList(words.hasPrefix("show full")), nil
	case words.hasPrefix("show grants"):
		return st.showGrants(words[2:])
	case words.equal("show replicas"):
		return st.showReplicas(), nil
	case words.equal("show slave hosts", "show replica hosts"):
		return st.showSlaveHosts(), nil
	case words.equal("show warnings", "show errors"):
		return resultSet([]string{"Level", "Code", "Message"}), nil
	case words.equal("show engines", "show storage engines"):
		return resultSet([]string{"Engine", "Support", "Comment", "Transactions", "XA", "Savepoints"}), nil
	case words.hasPrefix("purge"):
		return st.purge(ctx, words[1:])
	case words.hasPrefix(sourceStatements...):
		return st.controlSource(ctx, words)
	case words.hasPrefix("kill"):
		return st.kill(words[1:])
	case words.hasPrefix("use") && len(words) == 2:
		st.UseDatabase(words[1].text)
		return okResult(), nil
	case words.hasPrefix("select"):
		return st.selectRows(ctx)
	case words.hasPrefix("set") && !words.hasPrefix("set password", "set role", "set default role"):
		return st.set(ctx)
	case words.hasPrefix("show variables", "show global variables", "show session variables"):
		return st.showVariables(ctx, words, st.variables(!words.hasPrefix("show global")))
	case words.hasPrefix("show status", "show global status", "show session status"):
		return st.showVariables(ctx, words, st.statusVariables())
	case words.hasPrefix(definitionStatements...):
		return st.showDefinitions(ctx, words)
	case st.applyLocks(words):
		return okResult(), nil
	}
	return nil, unsupported("this statement")
}
