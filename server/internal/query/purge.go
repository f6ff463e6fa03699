package query

import (
	"context"
	"errors"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dolthub/vitess/go/mysql"
	"github.com/dolthub/vitess/go/sqltypes"
	"github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/point"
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
	order, err := parsePurge(words, time.Now())
	if err != nil {
		return nil, err
	}
	plan, err := st.server.Purge(ctx, st.client.User, order)
	switch {
	case errors.Is(err, ErrNotAdmin):
		return nil, mysql.NewSQLError(mysql.ERSpecifiedAccessDenied, mysql.SSClientError,
			"Access denied; PURGE BINARY LOGS needs an account that is marked `admin: true` in binlogd's configuration file")
	case errors.Is(err, binlogstore.ErrNotOwned):
		return nil, refuse(erLogPurgeProhibited, "Server configuration does not permit binlog purge: %v", err)
	case errors.Is(err, binlogstore.ErrNotFound):
		return nil, refuse(erUnknownTargetBinlog, "Target log not found in binlog index: %v; SHOW BINARY LOGS lists the files", err)
	case err != nil && !errors.Is(err, binlogstore.ErrEmpty):
		return nil, err
	case len(plan.HeldBy) > 0:
		// A real server only warns, which scripts never see.
		return nil, refuse(erLogInUse, "A purgeable log is in use, will not purge: the files from %s on are kept, since %s", plan.KeepFrom, plan.HeldBy[0])
	}
	return done(), nil
}

func parsePurge(words tokens, now time.Time) (retention.Order, error) {
	switch {
	case words.startWith("binary logs to", "master logs to") && len(words) == 4 && words[3].kind == sqlparser.STRING && words[3].text != "":
		return retention.Order{KeepFrom: path.Base(words[3].text), ConnectedOnly: true}, nil
	case words.startWith("binary logs before", "master logs before"):
		p := &timeParser{words: words[3:], now: now}
		if since := p.sum(0); p.err == nil && len(p.words) == 0 {
			if since.Unix() < 1 { // no binlog is older, and the zero time would mean none
				since = time.Unix(1, 0)
			}
			return retention.Order{Since: since}, nil
		} else if p.err != nil && !errors.Is(p.err, errTimeSyntax) {
			return retention.Order{}, refuse(mysql.ERWrongArguments, "Incorrect arguments to PURGE LOGS BEFORE: %.300v", p.err)
		}
	}
	return retention.Order{}, refuse(mysql.ERParseError, "You have an error in your SQL syntax; binlogd takes PURGE BINARY LOGS TO 'binlog.000042', "+
		"or BEFORE with a time such as '2026-12-25 17:15:00' or NOW() - INTERVAL 3 DAY")
}

// A timeParser evaluates the expressions with which people say how old a log may be.
// After an error its results mean nothing.
type timeParser struct {
	words tokens
	now   time.Time
	err   error
}

var errTimeSyntax = errors.New("not an expression of a time")

func (p *timeParser) take(phrases ...string) bool {
	for _, phrase := range phrases {
		if p.err == nil && p.words.startWith(phrase) {
			p.words = p.words[len(strings.Fields(phrase)):]
			return true
		}
	}
	return false
}

func (p *timeParser) expect(phrase string) {
	if !p.take(phrase) {
		p.fail()
	}
}

func (p *timeParser) fail() {
	if p.err == nil {
		p.err = errTimeSyntax
	}
}

func (p *timeParser) next() (word token) {
	if len(p.words) == 0 {
		p.fail()
		return token{}
	}
	word, p.words = p.words[0], p.words[1:]
	return word
}

func (p *timeParser) sum(depth int) time.Time {
	for t := p.term(depth); ; {
		switch {
		case p.take("-"):
			t = p.interval(t, -1)
		case p.take("+"):
			t = p.interval(t, 1)
		default:
			return t
		}
	}
}

func (p *timeParser) term(depth int) (t time.Time) {
	switch {
	case depth > maxDepth:
		p.fail()
		return t
	case p.take("now ( )", "sysdate ( )", "current_timestamp ( )", "current_timestamp", "localtimestamp ( )", "localtimestamp"):
		return p.now
	case p.take("curdate ( )", "current_date ( )", "current_date"):
		return midnight(p.now)
	case p.take("("):
		t = p.sum(depth + 1)
	case p.take("date ("):
		t = midnight(p.sum(depth + 1))
	case p.take("date_sub (", "subdate ("):
		t = p.shifted(depth, -1)
	case p.take("date_add (", "adddate ("):
		t = p.shifted(depth, 1)
	default:
		p.take("date", "timestamp")
		return p.literal()
	}
	p.expect(")")
	return t
}

func (p *timeParser) shifted(depth, sign int) time.Time {
	t := p.sum(depth + 1)
	p.expect(",")
	return p.interval(t, sign)
}

var dateAlone = regexp.MustCompile(`^\d{4}[-/]\d\d?[-/]\d\d?$`)

func (p *timeParser) literal() time.Time {
	word := p.next()
	text := strings.TrimSpace(word.text)
	if dateAlone.MatchString(text) {
		text += " 00:00"
	}
	if word.kind != sqlparser.STRING || p.err != nil {
		p.fail()
		return time.Time{}
	}
	parsed, err := point.Parse(text, p.now)
	if p.err = err; err == nil && parsed.Time.IsZero() {
		p.fail()
	}
	return parsed.Time
}

func (p *timeParser) interval(t time.Time, sign int) time.Time {
	p.expect("interval")
	if p.take("-") {
		sign = -sign
	}
	amount, err := strconv.ParseUint(p.next().text, 10, 31)
	if err != nil {
		p.fail()
	}
	n, unit := sign*int(amount), strings.ToLower(p.next().text)
	if seconds := map[string]int64{"second": 1, "minute": 60, "hour": 3600}[unit]; seconds > 0 {
		return time.Unix(t.Unix()+int64(n)*seconds, int64(t.Nanosecond())).In(t.Location())
	}
	if days := map[string]int{"day": 1, "week": 7}[unit]; days > 0 {
		return t.AddDate(0, 0, n*days)
	}
	months := map[string]int{"month": 1, "quarter": 3, "year": 12}[unit]
	if months == 0 {
		p.fail()
	}
	// A month before 31 March is the last of February, and not, as Go has it, in March.
	moved := t.AddDate(0, n*months, 0)
	if moved.Day() != t.Day() {
		moved = moved.AddDate(0, 0, -moved.Day())
	}
	return moved
}

func midnight(t time.Time) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, t.Location())
}
