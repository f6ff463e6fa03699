package restore

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/mysql/client"
	"github.com/binlogd/binlogd/internal/point"
)

// errApplier is a placeholder for an applier error until the channel has stopped and the failed
// transaction is known.
var errApplier = errors.New("the target failed to apply a transaction")

// An applierError is the error that stopped one of the target's applier threads.
type applierError struct{ code, message string }

// isSecondary reports whether the error only says that an earlier transaction failed.
func (e applierError) isSecondary() bool { return e.code == "3030" || e.code == "1964" }

var endOfEvent = regexp.MustCompile(`end_log_pos (\d+)`)

// refersTo reports whether MySQL's message names an event of t.
func (e applierError) refersTo(t binlogstore.Transaction) bool {
	match := endOfEvent.FindStringSubmatch(e.message)
	if match == nil {
		return false
	}
	end, _ := strconv.ParseUint(match[1], 10, 32)
	return int64(uint32(end)-uint32(t.Position.Offset)-1) < t.End-t.Position.Offset
}

// applierErrors returns the workers' errors, if they can be read, followed by the channel's own. With
// parallel workers, MySQL's channel error may only point to the workers' errors.
func (t *target) applierErrors(c client.Channel) (all []applierError) {
	if !applierFailed(c) {
		return nil
	}
	if !t.version.MariaDB {
		// This needs SELECT, and on 5.7 performance_schema. If it fails, the channel's error will do.
		workers, _ := t.query("SELECT last_error_number, last_error_message FROM " +
			"performance_schema.replication_applier_status_by_worker " +
			"WHERE channel_name = '" + channelName + "' AND last_error_number <> 0")
		for _, row := range workers.Rows {
			all = append(all, applierError{row[0], row[len(row)-1]})
		}
	}
	return append(all, applierError{c["last_sql_errno"], c["last_sql_error"]})
}

// causeOf returns the error of failed, the first unapplied transaction, or the zero one. Workers commit
// in order, so every other error is a consequence of that one.
func causeOf(all []applierError, failed binlogstore.Transaction) applierError {
	all = append(slices.DeleteFunc(slices.Clone(all), applierError.isSecondary), applierError{})
	return all[max(0, slices.IndexFunc(all, func(e applierError) bool { return e.refersTo(failed) }))]
}

func explainApplierError(all []applierError, failed binlogstore.Transaction) error {
	why := "see its error log"
	if e := causeOf(all, failed); e.code != "" {
		why = fmt.Sprintf("error %s: %s", e.code, e.message)
	}
	if !exists(failed) {
		return fmt.Errorf("%w: %s", errApplier, why)
	}
	return fmt.Errorf("the target failed to apply %s: %s\n"+
		"Fix the cause and run the same command again, or add --skip %s",
		point.Describe(failed, time.Local), why, failed.Position)
}
