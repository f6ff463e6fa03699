package dump

import "sync"

// A WakeQueue wakes the readers at the end of one archive one after another, and not all at once.
// Go looks at the network only when it has nothing to run, so hundreds of runnable readers would keep
// the next commit from being fetched until all had been served. With few, it is fetched meanwhile,
// and the readers whose turn is still to come get both commits in one write.
//
// The zero value is ready for use.
type WakeQueue struct {
	mu sync.Mutex
	// first watches the archive. The list is linked by hand, so that a wait allocates nothing.
	first, last *waiter
}

// A waiter is one reader's place in a WakeQueue.
type waiter struct {
	isFirst        chan struct{}
	previous, next *waiter
}

// join returns a channel that is ready once w is first in the queue. Only then need it watch changed,
// because an archive closes its channels in the order in which it hands them out. The caller must leave.
func (q *WakeQueue) join(w *waiter, changed <-chan struct{}) (isFirst <-chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if isClosed(changed) {
		return changed // those in the queue may be waiting for a later change
	}
	if w.isFirst == nil {
		w.isFirst = make(chan struct{}, 1)
	}
	if w.previous, q.last = q.last, w; w.previous != nil {
		w.previous.next = w
	} else {
		q.first = w
		w.isFirst <- struct{}{}
	}
	return w.isFirst
}

func (q *WakeQueue) leave(w *waiter) {
	q.mu.Lock()
	defer q.mu.Unlock()
	select {
	case <-w.isFirst:
	default:
	}
	switch {
	case w.previous != nil:
		w.previous.next = w.next
	case w != q.first:
		return // it never had to wait
	default:
		if q.first = w.next; q.first != nil {
			q.first.isFirst <- struct{}{}
		}
	}
	if w.next != nil {
		w.next.previous = w.previous
	} else {
		q.last = w.previous
	}
	w.previous, w.next = nil, nil
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
