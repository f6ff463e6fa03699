package jobs

import (
	"slices"
	"sync"

	"github.com/sirupsen/logrus"
)

// A Job is work in the background that can fail independently of the rest.
type Job int

// The jobs.
const (
	Claim Job = iota
	Follow
	UploadPieces
	UploadFiles
	Free
	CleanUp
	Encrypt
	Compress
	jobCount
)

// Faults records why jobs are failing. It is safe for concurrent use.
type Faults struct {
	// Log is told when a job begins to fail, and when none does any longer.
	Log logrus.FieldLogger

	mu     sync.Mutex
	faults [jobCount]string
}

// Note records how a round of a job has ended, and reports whether it succeeded. It logs
// a failure once, however long it lasts.
func (f *Faults) Note(job Job, err error) bool {
	var fault string
	if err != nil {
		fault = err.Error()
	}
	f.mu.Lock()
	isNew, was := !slices.Contains(f.faults[:], fault), f.faults[job]
	f.faults[job] = fault
	isOver := was != "" && f.faults == [jobCount]string{}
	f.mu.Unlock()
	if err != nil && isNew {
		f.Log.WithError(err).Error("a cold storage operation failed; retrying")
	} else if isOver {
		f.Log.Info("cold storage works again")
	}
	return err == nil
}

// List returns each present failure once.
func (f *Faults) List() (faults []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, fault := range f.faults {
		if fault != "" && !slices.Contains(faults, fault) {
			faults = append(faults, fault)
		}
	}
	return faults
}
