package overload

import (
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// shares hands out a fixed number of places. A holder gets one only while it has fewer than are
// free: alone it can take half, and however many flood, some are left for a newcomer.
type shares struct {
	what string

	mu   sync.Mutex
	free int
	held map[string]int
}

func (s *shares) take(holder string) error {
	s.mu.Lock()
	held, free := s.held[holder], s.free
	if held < free {
		s.held[holder], s.free = held+1, free-1
	}
	s.mu.Unlock()
	switch {
	case held < free:
		return nil
	case held == 0:
		return s.exhausted()
	}
	return apierrors.NewTooManyRequests(fmt.Sprintf("%s has %d %s, which is its share: try again shortly", holder, held, s.what), 1)
}

func (s *shares) exhausted() error {
	return apierrors.NewServiceUnavailable("Paddock has too many " + s.what + ": try again shortly")
}

func (s *shares) give(holder string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free++
	if s.held[holder]--; s.held[holder] == 0 {
		delete(s.held, holder)
	}
}
