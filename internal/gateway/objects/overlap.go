package objects

import (
	"sync"

	"golang.org/x/sync/errgroup"
)

// atOnce is the most writes that one Apply has under way.
const atOnce = 16

// overlap writes the objects of a step side by side, but a workload only after every setting before
// it. It returns the earliest object's failure. After one it begins no later write, but lets those
// under way finish: a cancelled write might have been made, and could not be reported.
func overlap(step []Object, write func(Object) error) error {
	var (
		mu       sync.Mutex
		failure  error
		failedAt = len(step)
	)
	attempt := func(i int) {
		mu.Lock()
		late := i > failedAt
		mu.Unlock()
		if late {
			return
		}
		err := write(step[i])
		mu.Lock()
		defer mu.Unlock()
		if err != nil && i < failedAt {
			failure, failedAt = err, i
		}
	}
	var writes errgroup.Group
	writes.SetLimit(atOnce)
	// Each workload waits for the settings since the last one, and for that one's own wait.
	settings := new(sync.WaitGroup)
	for i, obj := range step {
		needed, isWorkload := settings, roleOf(kindOf(obj)) == workload
		if isWorkload {
			settings = new(sync.WaitGroup)
		}
		next := settings
		next.Add(1)
		writes.Go(func() error {
			if isWorkload {
				needed.Wait()
				next.Done()
			} else {
				defer next.Done()
			}
			attempt(i)
			return nil
		})
	}
	_ = writes.Wait() // Failures are kept above, by position.
	return failure
}
