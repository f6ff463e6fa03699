package rows

import (
	"math"
	"regexp"
	"strconv"
	"time"

	"github.com/binlogd/binlogd/internal/mysql/codec"
)

var (
	dateText = regexp.MustCompile(`^()(\d{4})-(\d\d?)-(\d\d?)(?:[ T](\d\d?):(\d\d?)(?::(\d\d?)(?:\.(\d{1,6}))?)?)?$`)
	timeText = regexp.MustCompile(`^(-?)()()()(\d{1,3}):(\d\d?)(?::(\d\d?)(?:\.(\d{1,6}))?)?$`)
)

func parseDateTime(text string, form *regexp.Regexp) (m dateTime, ok bool) {
	parts := form.FindStringSubmatch(text)
	if parts == nil {
		return m, false
	}
	parts[8] = (parts[8] + "000000")[:maxTimeScale]
	for i, field := range []*uint64{&m.year, &m.month, &m.day, &m.hour, &m.minute, &m.second, &m.micro} {
		*field, _ = strconv.ParseUint(parts[i+2], 10, 32) // 0 for a part that is left out
	}
	m.negative = parts[1] != ""
	return m, true
}

// appendParsedTemporal is the inverse of appendTemporal.
func (c *Column) appendParsedTemporal(dst []byte, text string) (_ []byte, ok bool) {
	form := dateText
	if c.isTime() {
		form = timeText
	}
	m, ok := parseDateTime(text, form)
	if _, err := m.append(nil, c.Type, c.Scale); !ok || err != nil || m.micro%powersOfTen[maxTimeScale-c.Scale] != 0 {
		return dst, false
	}
	fraction, fractionSize := m.micro/microseconds(1, c.Scale), fractionSize(c.Scale)
	clock, sign := m.hour*1e4+m.minute*100+m.second, int64(1)
	if m.negative {
		sign = -1
	}
	switch c.Type {
	case TypeDate:
		return codec.AppendUint(dst, m.year<<9|m.month<<5|m.day, c.size), clock == 0
	case TypeOldDatetime:
		return codec.AppendUint(dst, m.year*1e10+m.month*1e8+m.day*1e6+clock, c.size), true
	case TypeOldTime:
		return codec.AppendUint(dst, uint64(sign*int64(clock)), c.size), true
	case TypeOldTimestamp:
		seconds, ok := m.timestamp()
		return codec.AppendUint(dst, seconds, c.size), ok
	case TypeTimestamp:
		seconds, ok := m.timestamp()
		return appendBigEndian(appendBigEndian(dst, seconds, 4), fraction, fractionSize), ok
	}
	fields := ((m.year*13+m.month)<<5|m.day)<<17 | m.hour<<12 | m.minute<<6 | m.second
	biased := uint64(sign*int64(fields<<(8*fractionSize)|fraction)) + 1<<(8*c.size-1)
	return appendBigEndian(dst, biased, c.size), true
}

// timestamp takes m to be in UTC.
func (m dateTime) timestamp() (seconds uint64, ok bool) {
	if m == (dateTime{}) {
		return 0, true
	}
	t := time.Date(int(m.year), time.Month(m.month), int(m.day), int(m.hour), int(m.minute), int(m.second), 0, time.UTC)
	seconds = uint64(t.Unix())
	return seconds, seconds <= math.MaxUint32 && fromTimestamp(seconds, m.micro) == m
}
