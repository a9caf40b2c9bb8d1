package pool

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	// A refill waits until no member has been taken for quietPeriod, but for maxYield at most.
	quietPeriod = 50 * time.Millisecond
	maxYield    = time.Second

	// Failed members are replaced at once the first time, and then ever more slowly.
	firstBackoff = 5 * time.Second
	maxBackoff   = 5 * time.Minute
	backoffReset = 2 * maxBackoff
)

// memory is what the controller knows of one pool beyond its cache. A new process needs none of it,
// since it starts from a fresh cache.
type memory struct {
	pool types.UID

	// nextName is used until a create succeeds or the cache shows it, so that a create whose reply
	// was lost cannot be made up for by a second member.
	nextName string

	size                  int
	burstBegan, lastTaken time.Time

	backoff   time.Duration
	lastRetry time.Time

	reportedAt time.Time
}

// yield notes the pool's size and returns how long to stand back for the claims that shrink it.
// A steady stream of claims is one long burst, which is soon refilled without delay.
func (m *memory) yield(size int, now time.Time) time.Duration {
	if size < m.size {
		if now.Sub(m.lastTaken) >= quietPeriod {
			m.burstBegan = now
		}
		m.lastTaken = now
	}
	m.size = size
	return max(0, min(m.lastTaken.Add(quietPeriod).Sub(now), m.burstBegan.Add(maxYield).Sub(now)))
}

// retried notes that failed members were removed.
func (m *memory) retried(now time.Time) {
	if now.Sub(m.lastRetry) > backoffReset {
		m.backoff = 0
	}
	m.backoff, m.lastRetry = min(maxBackoff, max(firstBackoff, 2*m.backoff)), now
}

func (m *memory) retryAt() time.Time {
	return m.lastRetry.Add(m.backoff)
}
