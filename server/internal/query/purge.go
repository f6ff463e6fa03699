package query

import (
	"context"
	"errors"
	"path"
	"time"

	"github.com/dolthub/vitess/go/mysql"
	"github.com/dolthub/vitess/go/sqltypes"
	"github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/retention"
)

// ErrNotAdmin is the refusal of [Server.Purge].
var ErrNotAdmin = errors.New("the account is not an administrator")

// The numbers with which real servers refuse a purge.
const (
	erUnknownTargetBinlog = 1373
	erLogPurgeProhibited  = 1375
	erLogInUse            = 1378
)

// purge takes the words after PURGE.
func (st *statement) purge(ctx context.Context, words tokens) (*sqltypes.Result, error) {
	zone, err := st.zone()
	if err != nil {
		return nil, err
	}
	request, err := parsePurge(words, time.Now().In(zone))
	if err != nil {
		return nil, err
	}
	plan, err := st.server.Purge(ctx, st.client.User, request)
	switch {
	case errors.Is(err, ErrNotAdmin):
		return nil, errNotAdmin("PURGE BINARY LOGS")
	case errors.Is(err, retention.ErrFutureTime):
		return nil, refuse(mysql.ERWrongArguments, "Incorrect arguments to PURGE LOGS BEFORE: %v", err)
	case errors.Is(err, binlogstore.ErrNotOwned):
		return nil, refuse(erLogPurgeProhibited, "Server configuration does not permit binlog purge: %v", err)
	case errors.Is(err, binlogstore.ErrNotFound):
		return nil, refuse(erUnknownTargetBinlog,
			"Target log not found in binlog index: %v; SHOW BINARY LOGS lists the files", err)
	case err != nil && !errors.Is(err, binlogstore.ErrEmpty):
		return nil, err
	case len(plan.HeldBy) > 0:
		// A real server only warns, which scripts never see.
		return nil, refuse(erLogInUse, "A purgeable log is in use, will not purge: the files from %s on are kept, "+
			"since %s", plan.KeepFrom, plan.HeldBy[0])
	}
	return okResult(), nil
}

func parsePurge(words tokens, now time.Time) (retention.Request, error) {
	switch {
	case words.hasPrefix("binary logs to", "master logs to") && len(words) == 4 &&
		words[3].kind == sqlparser.STRING && words[3].text != "":
		return retention.Request{KeepFrom: path.Base(words[3].text), ConnectedOnly: true}, nil
	case words.hasPrefix("binary logs before", "master logs before"):
		p := &timeParser{words: words[3:], now: now}
		if since := p.sum(0); p.err == nil && len(p.words) == 0 {
			if since.Unix() < 1 { // no binlog is older, and the zero time would mean none
				since = time.Unix(1, 0)
			}
			return retention.Request{Since: since}, nil
		} else if p.err != nil && !errors.Is(p.err, errTimeSyntax) {
			return retention.Request{}, refuse(mysql.ERWrongArguments, "Incorrect arguments to PURGE LOGS BEFORE: %.300v",
				p.err)
		}
	}
	return retention.Request{}, refuse(mysql.ERParseError,
		"You have an error in your SQL syntax; binlogd takes PURGE BINARY LOGS TO 'binlog.000042', "+
			"or BEFORE with a time such as '2026-12-25 17:15:00' or NOW() - INTERVAL 3 DAY")
}
