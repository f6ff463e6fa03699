package binlogstore

import "sync"

// A signal wakes any number of waiters each time that it is raised.
type signal struct {
	mu   sync.Mutex
	next chan struct{}
}

// wait returns a channel that the next raise closes.
func (s *signal) wait() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

func (s *signal) raise() {
	s.mu.Lock()
	waited := s.next
	s.next = nil
	s.mu.Unlock()
	if waited != nil {
		close(waited)
	}
}
