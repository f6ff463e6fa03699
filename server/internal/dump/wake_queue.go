package dump

import (
	"container/list"
	"sync"
)

// A WakeQueue wakes the readers at the end of one archive one after another, and not all at once.
// Go looks at the network only when it has nothing to run, so hundreds of runnable readers would keep
// the next commit from being fetched until all had been served. With few, it is fetched meanwhile,
// and the readers whose turn is still to come get both commits in one write.
//
// The zero value is ready for use.
type WakeQueue struct {
	mu      sync.Mutex
	waiting list.List // of *waiter; the first watches the archive
}

// A waiter is one reader's place in a WakeQueue.
type waiter struct {
	isFirst chan struct{}
	element *list.Element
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
	if w.element = q.waiting.PushBack(w); w.element == q.waiting.Front() {
		w.isFirst <- struct{}{}
	}
	return w.isFirst
}

func (q *WakeQueue) leave(w *waiter) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if w.element == nil {
		return
	}
	wasFirst := w.element == q.waiting.Front()
	q.waiting.Remove(w.element)
	w.element = nil
	select {
	case <-w.isFirst:
	default:
	}
	if wasFirst && q.waiting.Len() > 0 {
		next, _ := q.waiting.Front().Value.(*waiter)
		next.isFirst <- struct{}{}
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
