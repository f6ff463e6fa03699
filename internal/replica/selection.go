package replica

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/mysql/client"
)

// An sourceSelection is one look at all the sources, to find the successor of the archive's.
type sourceSelection struct {
	*Follower
	config Config
	source binlogstore.Source
	// skipped has just been asked, and is no candidate.
	skipped client.URL
	// current is the archive's source, if it still answers.
	current *server

	// candidates are the servers that answer, each once and in the order of the list.
	candidates []*attempt
	// unreachable say why the others do not.
	unreachable []string
}

func (e *sourceSelection) probeAll(ctx context.Context) {
	visits, errs := make([]*attempt, len(e.config.Sources)), make([]error, len(e.config.Sources))
	var asking sync.WaitGroup
	for i, url := range e.config.Sources {
		if url != e.skipped {
			asking.Go(func() { visits[i], errs[i] = e.connectForProbe(ctx, target{url, e.config}) })
		}
	}
	asking.Wait()
	for i, a := range visits {
		switch url := e.config.Sources[i]; {
		case errs[i] != nil:
			e.unreachable = append(e.unreachable, url.Address+": "+explain(errs[i], url).Message)
		case a == nil:
		case e.current != nil && a.server.isSameInstance(*e.current),
			slices.ContainsFunc(e.candidates, func(c *attempt) bool { return a.server.isSameInstance(c.server) }):
			a.close()
		default:
			e.candidates = append(e.candidates, a)
		}
	}
}

func (e *sourceSelection) closeAll() {
	for _, a := range e.candidates {
		a.close()
	}
}

// firstToAnswer skips servers that do not log all their writes, unless no other
// answers. It returns the zero URL if none does.
func (e *sourceSelection) firstToAnswer(ctx context.Context) client.URL {
	e.probeAll(ctx)
	defer e.closeAll()
	if len(e.candidates) == 0 {
		return client.URL{}
	}
	for _, a := range e.candidates {
		if refusal, err := a.askWhyLoggingIsIncomplete(); refusal == nil && err == nil {
			return a.url
		}
	}
	return e.candidates[0].url
}

// choose returns the source to move to, or else why there is none. It returns neither
// if the present source is a binlogd, which is as good a source as ever.
func (e *sourceSelection) choose(ctx context.Context) (client.URL, *Fault) {
	e.probeAll(ctx)
	defer e.closeAll()
	writable := slices.DeleteFunc(slices.Clone(e.candidates), func(a *attempt) bool { return a.server.ReadOnly })
	switch {
	case len(writable) > 1 && !slices.ContainsFunc(writable, func(a *attempt) bool { return !a.server.sharesCluster(writable[0].server) }):
		return e.amongMembers(writable)
	case len(writable) > 1:
		return client.URL{}, faultf(NoPrimary, "make all but the primary read-only, or list only that one and send SIGHUP",
			"%s are all writable", addresses(writable))
	case len(writable) == 1:
		return e.confirm(writable[0])
	case e.current != nil && e.current.isBinlogd():
		return client.URL{}, nil
	default:
		return e.amongReadOnly()
	}
}

// amongMembers takes the first that passes the checks, since all members of a cluster log the same transactions.
func (e *sourceSelection) amongMembers(members []*attempt) (url client.URL, obstacle *Fault) {
	for _, a := range members {
		if url, obstacle = e.confirm(a); obstacle == nil {
			break
		}
	}
	return url, obstacle
}

func addresses(servers []*attempt) string {
	var all []string
	for _, a := range servers {
		all = append(all, a.url.Address)
	}
	return strings.Join(all, " and ")
}

func (e *sourceSelection) confirm(a *attempt) (client.URL, *Fault) {
	if a.server.is(e.source) {
		return a.url, nil // at another address
	}
	continues, err := a.continuesImport(e.imported)
	if err == nil && !continues {
		_, err = a.findEntry(e.archive.State().End)
	}
	if fault, _ := errors.AsType[*Fault](err); fault != nil && fault.Kind == Ahead {
		if _, found, refusal := a.findOrphans(); found || refusal != nil {
			err = refusal
		}
	} else if fault != nil && fault.Kind == Unsafe && a.mayJoinByHand() {
		err = faultf(Unsafe, "list only that source", "--continue-at does not say for which of the sources it is meant")
	}
	if err != nil {
		return client.URL{}, explain(err, a.url)
	}
	return a.url, nil
}

// amongReadOnly takes a server with the archive's own files. Failing that, it says
// what stands against promoting each of the others, while that can still be repaired.
func (e *sourceSelection) amongReadOnly() (client.URL, *Fault) {
	obstacle := &Fault{NoPrimary, "no other source is writable", "promote one and binlogd moves by itself, or list only the new source and send SIGHUP"}
	notes := e.unreachable
	for _, a := range e.candidates {
		if a.server.is(e.source) || e.isSibling(a) {
			return a.url, nil
		}
		if refusal, _ := a.checkCandidate(); refusal != nil {
			notes = append(notes, refusal.Message)
			if refusal.Kind == Ahead {
				obstacle.Kind, obstacle.Hint = Ahead, refusal.Hint
			}
		}
	}
	if len(notes) > 0 {
		obstacle.Message += " (" + strings.Join(notes, "; ") + ")"
	}
	return client.URL{}, obstacle
}

// isSibling reports whether a holds the archive's files, or those that follow, and is worth moving to. The present
// source is left only for one that has more, or two siblings that list each other
// would both leave it.
func (e *sourceSelection) isSibling(a *attempt) bool {
	state := e.archive.State()
	if e.current != nil {
		if theirs, err := a.askHistory(); err != nil || state.Executed.Covers(theirs.logged) {
			return false
		}
	}
	same, _ := a.holdsSameFiles(state.End)
	if !same {
		same, _ = a.continuesImport(e.imported)
	}
	return same
}
