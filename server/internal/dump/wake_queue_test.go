package dump

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestOnlyTheLongestWaitingReaderIsFirst(t *testing.T) {
	var q WakeQueue
	var queued []*waiter
	random, waiters := rand.New(rand.NewPCG(1, 0)), make([]waiter, 6)
	open, closed := make(chan struct{}), make(chan struct{})
	close(closed)
	for step := range 2000 {
		w := &waiters[random.IntN(len(waiters))]
		switch i := slices.Index(queued, w); {
		case i >= 0:
			q.leave(w)
			queued = slices.Delete(queued, i, i+1)
		case random.IntN(4) == 0:
			if !isClosed(q.join(w, closed)) {
				t.Fatalf("step %d: a reader that has missed a change must wait", step)
			}
			q.leave(w)
		default:
			q.join(w, open)
			queued = append(queued, w)
		}
		for i := range waiters {
			if told, isFirst := len(waiters[i].isFirst) == 1, len(queued) > 0 && queued[0] == &waiters[i]; told != isFirst {
				t.Fatalf("step %d: reader %d has been told: %t, is first: %t", step, i, told, isFirst)
			}
		}
	}
}
