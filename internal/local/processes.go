package local

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"paddock.dev/paddock/internal/local/supervisor"
)

const (
	// startLimit is far above any real start, even on a slow and busy machine.
	startLimit = 2 * time.Minute
	// failingStreak exits in a row are a fault that waiting will not cure.
	failingStreak = 4
)

// run starts a process in the data directory, and keeps it running.
func (m *machine) run(name string, spec supervisor.Spec) {
	spec.Dir = m.dir.path
	spec.Env = append(spec.Env, "GOGC=200") // Collecting took a sixth of the API server's time.
	spec.Log = m.dir.join(logsDir, name+".log")
	spec.OnExit = func(err error, streak int) {
		m.out.Printf("%s ended (%v) and will be restarted; see %s", name, err, spec.Log)
		if name == apiServer {
			select {
			case m.apiServerEnded <- struct{}{}:
			default:
			}
		}
		if streak == failingStreak {
			m.fail(fmt.Errorf("%s keeps failing (%w): %s", name, err, lastLine(spec.Log)))
		}
	}
	m.processes[name] = supervisor.Start(spec)
}

// followAPIServer restarts the scheduler and the controller manager whenever the API server is back
// from a crash. Left to their backoff, they would place and collect nothing for up to a minute more.
func (m *machine) followAPIServer() (stop func()) {
	followers := []*supervisor.Process{m.processes[scheduler], m.processes[controllerManager]}
	ctx, cancel := context.WithCancel(context.Background())
	var following sync.WaitGroup
	following.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-m.apiServerEnded:
			}
			if m.awaitAPIServer(ctx) == nil {
				for _, process := range followers {
					process.Restart()
				}
			}
		}
	})
	return func() {
		cancel()
		following.Wait()
	}
}

// stopProcesses stops everything, and last what the others need while they stop.
func (m *machine) stopProcesses() {
	var wg sync.WaitGroup
	for name, process := range m.processes {
		if name != apiServer && name != etcd {
			wg.Go(process.Stop)
		}
	}
	wg.Wait()
	m.processes[apiServer].Stop()
	m.processes[etcd].Stop()
}

// starting runs a stage of the start, which gives up if it takes too long or a process keeps failing.
func (m *machine) starting(ctx context.Context, stage func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	defer context.AfterFunc(m.failing, cancel)()
	err := stage(ctx)
	if err != nil && m.failing.Err() != nil {
		return context.Cause(m.failing)
	}
	return err
}

func lastLine(path string) []byte {
	text, _ := os.ReadFile(path) // It only adds to a message.
	text = bytes.TrimSpace(text)
	return text[bytes.LastIndexByte(text, '\n')+1:]
}
