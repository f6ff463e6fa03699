package query

import (
	"context"
	"crypto/tls"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/dolthub/vitess/go/mysql"
	"github.com/dolthub/vitess/go/sqltypes"
	"github.com/sirupsen/logrus"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/retention"
	"github.com/binlogd/binlogd/internal/schema"
	"github.com/binlogd/binlogd/internal/status"
	"github.com/binlogd/binlogd/internal/transform"
	"github.com/binlogd/binlogd/protocol/binlog"
)

// Server is what a session knows of the server that it runs in. Every field but
// GTIDMode and SourceControl is required, and the functions are called from many sessions at once.
type Server struct {
	Archive  *binlogstore.Archive
	ID       uint32
	UUID     string
	Port     int
	GTIDMode string // overrides the archive's, unless empty

	MaxConnections int

	// Replicas lists the connections that have registered as replicas.
	Replicas func() []Replica
	// Processes lists the connections that are logged in.
	Processes func() []Process
	// Counters returns the counters for SHOW STATUS.
	Counters func() Counters
	// Source describes the server that binlogd follows, or is nil if there is none.
	Source        func() *status.Source
	SourceControl SourceControl
	// Settings returns the source's variables that bear on definitions, as far as they are known.
	Settings func(context.Context) schema.Settings
	// IsAdmin reports whether an account may see and end the connections of others.
	IsAdmin func(user string) bool
	// Kill ends connection id on behalf of the account user. It returns
	// [ErrNoSuchConnection] or [ErrNotOwner] if it does not.
	Kill func(user string, id uint32) error
	// Purge purges on behalf of the account user, or returns [ErrNotAdmin].
	Purge func(ctx context.Context, user string, request retention.Request) (retention.Plan, error)
}

// Client is the logged-in connection that a session belongs to.
type Client struct {
	ID      uint32 // the connection id, as in the greeting
	User    string
	Program string             // the attribute program_name, if it was sent
	Host    string             // without the port
	Log     logrus.FieldLogger // gets one line for each unsupported statement

	TLS        *tls.ConnectionState // nil without TLS
	Compressed bool

	// ApplyStop, if not nil, makes a state end at the account's stop point, and reports
	// whether there is one. It returns a *protocol.Error if the account is refused.
	ApplyStop func(context.Context, *binlogstore.State) (bool, error)
	// Transform, if not nil, returns the account's, or nil.
	Transform func() *transform.Transform
	// Definitions returns the client's view of them. end is that of the archive as the client sees it,
	// and locked whether it has asked for that view to stand still.
	Definitions func(ctx context.Context, end binlog.Position, locked bool) (*View, error)
}

// A Session holds one connection's variables. Except for [Session.Activity], it
// belongs to one goroutine.
type Session struct {
	server   Server
	client   Client
	database value
	assigned assignments
	locks    locks
	// previous is the table that the last statement has asked about, or nil.
	previous *answeredTable
	// describing is whether a statement runs only for its columns.
	describing bool
	activity   atomic.Pointer[Activity]
}

// NewSession starts the session of a client that has just logged in.
func NewSession(server Server, client Client) *Session {
	s := &Session{server: server, client: client, assigned: assignments{}}
	s.Begin(sleep)
	return s
}

// Stream answers one statement, with an argument for each ? in it. It calls send
// once or, for a long answer, with each batch of rows, which send must not keep.
// An error may follow some batches. It is always a bare [*mysql.SQLError], and
// leaves the session usable.
func (s *Session) Stream(ctx context.Context, sql string, arguments []sqltypes.Value, send func(*sqltypes.Result) error) error {
	ctx, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)
	s.begin(Activity{Command: "Query", Statement: sql, interrupt: interrupt})
	defer s.Begin(sleep)
	last, err := s.execute(ctx, sql, arguments, send)
	if errors.Is(context.Cause(ctx), errInterrupted) {
		return refuse(mysql.ERQueryInterrupted, "Query execution was interrupted")
	}
	if err == nil {
		err = send(last)
	}
	if err != nil {
		return asSQLError(err)
	}
	return nil
}

// Execute is [Session.Stream] for an answer that is known to be short.
func (s *Session) Execute(ctx context.Context, sql string, arguments ...sqltypes.Value) (*sqltypes.Result, error) {
	whole := okResult()
	err := s.Stream(ctx, sql, arguments, func(batch *sqltypes.Result) error {
		whole.Fields, whole.Rows = batch.Fields, append(whole.Rows, cloneRows(batch.Rows)...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return whole, nil
}

// UserVariable gives the text of @name, whatever its letter case. It reports
// false if the variable is NULL or was never set. So a name that itself starts
// with @ means the session's system variable; a boolean then reads 0 or 1.
func (s *Session) UserVariable(name string) (string, bool) {
	name = strings.ToLower(name)
	v := s.assigned["@"+name]
	if system, ok := strings.CutPrefix(name, "@"); ok {
		found, _ := s.newStatement("").variable(system, true)
		v = found.value
	}
	return v.ToString(), !v.IsNull()
}

// Assigned returns the variables that the session has set, sorted, by the names that
// [Session.UserVariable] takes.
func (s *Session) Assigned() (names []string) {
	for name := range s.assigned {
		if user, ok := strings.CutPrefix(name, "@"); ok {
			names = append(names, user)
		} else {
			names = append(names, "@"+name)
		}
	}
	slices.Sort(names)
	return names
}

// UseDatabase records the default database, from the login or COM_INIT_DB.
// Any name will do, since binlogd may not know of every database.
func (s *Session) UseDatabase(name string) {
	s.database = sqltypes.NULL
	if name != "" {
		s.database = text(name)
	}
	s.Begin(sleep)
}

// Reset forgets the session's variables and locks, as COM_RESET_CONNECTION asks.
func (s *Session) Reset() {
	clear(s.assigned)
	s.locks = locks{}
}

func (s *Session) execute(ctx context.Context, sql string, arguments []value, send func(*sqltypes.Result) error) (*sqltypes.Result, error) {
	sql, words, err := tokenizeStatement(sql)
	if err != nil {
		return nil, err
	}
	st := s.newStatement(sql)
	st.arguments, st.send, st.lastAnswered = arguments, send, s.previous
	defer func() { s.previous = st.answered }()
	var result *sqltypes.Result
	if err := st.applyStop(ctx); err != nil {
		return nil, err
	}
	bound, err := st.bind(words)
	if err == nil {
		result, err = st.run(ctx, bound)
	}
	if isUnsupported(err) && sql != dollarQuoteProbe {
		s.client.Log.WithField("statement", withoutPassword(words.summary())).Info("statement not served")
	}
	return result, err
}

// dollarQuoteProbe is sent by newer mysql shells at every login, and is meant to fail.
const dollarQuoteProbe = "select $$"

// tokenizeStatement returns the statement without MariaDB's SET STATEMENT prefix, and its tokens.
func tokenizeStatement(sql string) (string, tokens, error) {
	if err := checkSize(sql); err != nil {
		return "", nil, err
	}
	sql = sqlparse.TrimSetStatement(sql)
	words, err := tokenize(sql)
	return sql, words, err
}
