package status

import (
	"fmt"
	"slices"
	"time"
)

// A Verdict is the overall health in a report. Readers do not affect it, since a slow or refused reader is not
// the daemon's fault.
type Verdict string

// The verdicts.
const (
	Healthy Verdict = "healthy"
	// Degraded means that something is wrong, but binlogd keeps working or retrying.
	Degraded Verdict = "degraded"
	// Failed means that fetching has stopped until an operator acts.
	Failed Verdict = "failed"
)

// Verdicts lists them all.
var Verdicts = []Verdict{Healthy, Degraded, Failed}

// diskWarningPeriod is how long before the disk is full that the verdict becomes degraded.
const diskWarningPeriod = 6 * time.Hour

// setVerdict adds the conditions that follow from the report's data, and derives the verdict from all of them.
func (r *Report) setVerdict() {
	r.Ready = r.Archive.End.File != ""
	r.Conditions = worstFirst(append([]Condition{
		{NotFetching, r.sourceWarning()},
		{HistoryLost, r.Archive.lossWarning(r.Time)},
		{OrphansSetAside, r.Archive.orphansWarning(r.Time)},
		{ArchiveBroken, r.Archive.warning()},
		{ArchiveEmpty, onlyIf(!r.Ready, "the archive holds no binlog yet")},
		{DiskProblem, onlyIf(r.Archive.hasDisk(), r.Disk.warning())},
		{ColdFailing, r.Cold.warning(r.Time)},
		{Unencrypted, r.Encryption.warning()},
		{RetentionProblem, r.retentionWarning()},
	}, r.Conditions...))
	r.Causes = make([]string, len(r.Conditions))
	for i, c := range r.Conditions {
		r.Causes[i] = c.Message
	}
	switch {
	case len(r.Causes) > 0 && r.Source != nil && r.Source.State == Stopped:
		r.Verdict, r.Cause = Failed, r.Causes[0]
	case len(r.Causes) > 0:
		r.Verdict, r.Cause = Degraded, r.Causes[0]
	default:
		r.Verdict, r.Cause = Healthy, r.activity()
	}
}

func (r *Report) activity() string {
	text := "serving " + count(len(r.Readers), "reader")
	if r.Source != nil {
		text = "following " + r.Source.Address + " and " + text
	}
	return joinNonEmpty("; ", text, r.Archive.unchecked())
}

func (a Archive) unchecked() string {
	return onlyIf(a.UnindexedFiles > 0, count(a.UnindexedFiles, "file")+" not checked yet")
}

func (r *Report) sourceWarning() string {
	warning := r.Source.warning(r.Time)
	if warning != "" && r.Ready {
		warning += "; replicas are still served"
	}
	return warning
}

// warning names the newest problem, since that one limits what can be recovered.
func (a Archive) warning() string {
	open := slices.DeleteFunc(slices.Clone(a.Problems), func(p Problem) bool { return p.Accepted })
	switch {
	case len(open) > 1:
		return fmt.Sprintf("%s (and %s)", open[len(open)-1].Message, count(len(open)-1, "earlier break"))
	case len(open) == 1:
		return open[0].Message
	}
	return a.unserved
}

func (d *Disk) warning() string {
	if d == nil {
		return "the archive's directory cannot be accessed; check that it still exists"
	}
	if d.FullInSeconds == 0 || d.FullInSeconds > diskWarningPeriod.Seconds() {
		return ""
	}
	return fmt.Sprintf("the disk has %s free and will be full in about %s", size(d.FreeBytes), duration(d.FullInSeconds))
}
