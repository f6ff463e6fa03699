// Package point parses the ways in which an operator names a transaction, and
// finds that transaction in an archive. A [Stop] and a [Range] are made of points.
//
//	3e11fa47-71ca-11e1-9e33-c80aa9429562:23, 0-1011-23    by its GTID
//	binlog.000042:1337                                    the one that contains that byte, or else the next
//	archive/binlog.000042:1337                            the same, if a source has had a different file of that name
//	2026-12-25T17:15:00Z, 2026-12-25 17:15, 2h ago        the first that committed at or after that time
package point

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/protocol/binlog"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// A Point names one transaction by exactly one of GTID, Position and Time.
type Point struct {
	GTID     gtid.GTID
	Position binlog.Position
	Time     time.Time
	// Own is whether Position is known to refer to the archive's file, not a source's.
	Own bool
}

// At returns the point for a position that comes from the archive itself.
func At(position binlog.Position) Point { return Point{Position: position, Own: true} }

const maxTextBytes = 4096

var (
	looksLikeDate = regexp.MustCompile(`^\d{4}[-/](0[1-9]|1[0-2])[-/](0[1-9]|[12]\d|3[01])$`)
	looksLikeTime = regexp.MustCompile(`(?i)^\d{4}[-/]\d\d?[-/]\d\d?[\st]|\sago$`)
	looksLikeGTID = regexp.MustCompile(`^([[:xdigit:]-]{32,}\s*:|\d+-\d+-\d+($|[,\s]))`)
	looksLikeFile = regexp.MustCompile(`\.\d+\s*:`)
)

// Parse reads a point as a person types or pastes it. A time such as "2h ago"
// counts back from now, and a time without a zone is in now's location.
func Parse(text string, now time.Time) (Point, error) {
	if len(text) > maxTextBytes {
		return Point{}, fmt.Errorf("a point has at most %d bytes", maxTextBytes)
	}
	p, err := parse(strings.Trim(text, " \t\r\n'\""), now)
	if err != nil {
		return Point{}, fmt.Errorf("point %q: %w", text, err)
	}
	return p, nil
}

// parse decides on the kind first, so that an error is about the kind that was meant.
func parse(text string, now time.Time) (p Point, err error) {
	switch {
	case looksLikeDate.MatchString(text):
		err = fmt.Errorf("a date needs a time of day, as in \"%s 00:00\"; "+
			"for a MariaDB GTID that looks like a date, put a 0 in front", text)
	case looksLikeTime.MatchString(text):
		p.Time, err = parseTime(text, now)
	case looksLikeGTID.MatchString(text):
		p.GTID, err = gtid.Parse(text)
	case looksLikeFile.MatchString(text):
		text, p.Own = strings.CutPrefix(text, binlogstore.OwnPrefix)
		p.Position, err = binlog.ParsePosition(text)
	default:
		err = errors.New(`want a GTID, a position such as binlog.000042:1337, ` +
			`or a time such as "2026-12-25 17:15" or "2h ago"`)
	}
	return p, err
}

// String returns p in a form that means the same to [Parse] at any time and in any zone.
func (p Point) String() string {
	switch {
	case !p.GTID.IsZero():
		text := p.GTID.String()
		if looksLikeDate.MatchString(text) {
			return "0" + text
		}
		return text
	case p.Own:
		return binlogstore.OwnPrefix + p.Position.String()
	case p.Position.File != "":
		return p.Position.String()
	}
	return FormatTime(p.Time)
}

func (p Point) isTime() bool { return p.GTID.IsZero() && p.Position.File == "" }
