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
	// startTimeout is far above any real start, even on a slow and busy machine.
	startTimeout = 2 * time.Minute
	// failingStreak exits in a row are a crash loop.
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
// from a crash. With their own backoff, they would schedule and collect nothing for up to a minute more.
func (m *machine) followAPIServer() (stop func()) {
	followers := []*supervisor.Process{m.processes[scheduler], m.processes[controllerManager]}
	return supervisor.Go(context.Background(), func(ctx context.Context) {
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
}

// stopProcesses stops everything. The API server and etcd stop last, since the others need them.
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

// starting runs a stage of the startup, and aborts it on a timeout or a crash loop.
func (m *machine) starting(ctx context.Context, stage func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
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
