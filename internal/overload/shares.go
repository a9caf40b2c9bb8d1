package overload

import (
	"fmt"
	"net/http"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// shares hands out a fixed number of places. A holder gets more only if it will then have no more
// than are free now: alone it can take half, and however many flood, some are left for a newcomer.
type shares struct {
	what string

	mu   sync.Mutex
	free int
	held map[string]int
}

func (s *shares) take(holder string, n int) error {
	s.mu.Lock()
	held, free := s.held[holder], s.free
	fits := held+n <= free
	if fits {
		s.held[holder], s.free = held+n, free-n
	}
	s.mu.Unlock()
	switch {
	case fits:
		return nil
	case held == 0:
		return s.exhausted()
	}
	return apierrors.NewTooManyRequests(fmt.Sprintf("%s has %d %s, which is its share: try again shortly", holder, held, s.what), 1)
}

func (s *shares) exhausted() error {
	return apierrors.NewServiceUnavailable("Paddock has too many " + s.what + ": try again shortly")
}

func (s *shares) give(holder string, n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free += n
	if s.held[holder] -= n; s.held[holder] == 0 {
		delete(s.held, holder)
	}
}

// AdviseRetry adds Retry-After to the headers of a 429 or 503. Clients then repeat even a POST.
func AdviseRetry(h http.Header, code int) {
	if code == http.StatusTooManyRequests || code == http.StatusServiceUnavailable {
		h.Set("Retry-After", "1")
	}
}
