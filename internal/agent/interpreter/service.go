// Package interpreter runs cells of Python and bash for E2B's code interpreter SDK. Nothing runs
// until the first call. Each context is then one process, of the session's user.
package interpreter

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"

	"connectrpc.com/connect"

	"paddock.dev/paddock/internal/agent/session"
	"paddock.dev/paddock/internal/agent/spawn"
	"paddock.dev/paddock/internal/agent/wire"
)

const (
	defaultLanguage = "python"
	maxRequestBytes = 16 << 20
)

// Service holds a container's contexts.
type Service struct {
	settings *session.Settings
	spawner  *spawn.Spawner

	mu sync.Mutex
	// contexts is oldest first. A language's default context has the language's name for its ID.
	contexts []*codeContext
}

// New returns a Service without contexts.
func New(settings *session.Settings, spawner *spawn.Spawner) *Service {
	return &Service{settings: settings, spawner: spawner}
}

// Register adds the routes under /code/.
func (s *Service) Register(mux *http.ServeMux) {
	for pattern, serve := range map[string]func(http.ResponseWriter, *http.Request) error{
		"POST /code/execute":               s.execute,
		"POST /code/contexts":              s.create,
		"GET /code/contexts":               s.list,
		"DELETE /code/contexts/{id}":       s.remove,
		"POST /code/contexts/{id}/restart": s.restart,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := serve(w, r); err != nil {
				http.Error(w, wire.Message(err), wire.Status(err))
			}
		})
	}
}

func (s *Service) execute(w http.ResponseWriter, r *http.Request) error {
	req := struct {
		Code      string            `json:"code"`
		ContextID string            `json:"context_id"`
		Language  string            `json:"language"`
		Env       map[string]string `json:"env_vars"`
	}{}
	if err := decode(w, r, &req); err != nil {
		return err
	}
	if err := session.CheckEnv(req.Env); err != nil {
		return err
	}
	if req.ContextID != "" && req.Language != "" {
		return wire.Errorf(connect.CodeInvalidArgument, "give context_id or language, not both")
	}
	c, err := s.find(req.ContextID)
	if req.ContextID == "" {
		c, err = s.defaultContext(req.Language)
	}
	if err != nil {
		return err
	}
	code := cell{Code: req.Code, Env: map[string]string{}}
	maps.Copy(code.Env, req.Env)
	return c.use(r.Context(), func(k *kernel) {
		w.Header().Set("Content-Type", "application/x-ndjson")
		emit := func(line []byte) {
			// If the caller has gone, the request's context says so.
			_, _ = w.Write(line)
			_ = http.NewResponseController(w).Flush()
		}
		emit(nil) // The SDK's timeout for a cell counts from the headers.
		if err := k.run(r.Context(), code, emit); err != nil {
			emit(errorEvent("ContextEnded", "the context has lost its variables, since %v", err))
		}
	})
}

func (s *Service) create(w http.ResponseWriter, r *http.Request) error {
	var req struct {
		Language string `json:"language"`
		Dir      string `json:"cwd"`
	}
	if err := decode(w, r, &req); err != nil {
		return err
	}
	c, err := s.newContext(req.Language, req.Dir)
	if err != nil {
		return err
	}
	if err := c.use(r.Context(), func(*kernel) {}); err != nil {
		c.stop(true)
		return err
	}
	s.mu.Lock()
	s.contexts = append(s.contexts, c)
	s.mu.Unlock()
	wire.WriteJSON(w, http.StatusOK, c)
	return nil
}

func (s *Service) list(w http.ResponseWriter, _ *http.Request) error {
	if _, err := s.defaultContext(defaultLanguage); err != nil {
		return err
	}
	s.mu.Lock()
	contexts := slices.Clone(s.contexts)
	s.mu.Unlock()
	wire.WriteJSON(w, http.StatusOK, contexts)
	return nil
}

func (s *Service) remove(w http.ResponseWriter, r *http.Request) error {
	c, err := s.find(r.PathValue("id"))
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.contexts = slices.DeleteFunc(s.contexts, func(other *codeContext) bool { return other == c })
	s.mu.Unlock()
	c.stop(true)
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (s *Service) restart(w http.ResponseWriter, r *http.Request) error {
	c, err := s.find(r.PathValue("id"))
	if err != nil {
		return err
	}
	c.stop(false)
	return c.use(r.Context(), func(*kernel) { w.WriteHeader(http.StatusNoContent) })
}

func (s *Service) find(id string) (*codeContext, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.lookUp(id); c != nil {
		return c, nil
	}
	return nil, errNoContext(id)
}

// lookUp returns a context or nil. The caller holds s.mu.
func (s *Service) lookUp(id string) *codeContext {
	if i := slices.IndexFunc(s.contexts, func(c *codeContext) bool { return c.ID == id }); i >= 0 {
		return s.contexts[i]
	}
	return nil
}

func (s *Service) defaultContext(language string) (*codeContext, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.lookUp(canonical(language)); c != nil {
		return c, nil
	}
	c, err := s.newContext(language, "")
	if err != nil {
		return nil, err
	}
	c.ID = c.Language
	s.contexts = append(s.contexts, c)
	return c, nil
}

// newContext returns a context whose kernel has not started.
func (s *Service) newContext(language, dir string) (*codeContext, error) {
	if language = canonical(language); modules[language] == nil {
		return nil, wire.Errorf(connect.CodeUnimplemented, "Paddock runs python and bash, but not %.100q", language)
	}
	profile, err := s.settings.For("")
	if err != nil {
		return nil, err
	}
	dir = profile.User.Abs(cmp.Or(dir, profile.Dir))
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, wire.Errorf(connect.CodeInvalidArgument, "cwd %q is not a directory", dir)
	}
	start := func() (*kernel, error) {
		profile, err := s.settings.For("")
		if err != nil {
			return nil, err
		}
		profile.Dir = dir
		return startKernel(s.spawner, profile, language)
	}
	return &codeContext{ID: strings.ToLower(rand.Text()), Language: language, Dir: dir, start: start, turn: make(chan struct{}, 1)}, nil
}

func canonical(language string) string { return cmp.Or(strings.ToLower(language), defaultLanguage) }

// decode reads the body to its end, since only then does net/http notice a caller that leaves.
func decode(w http.ResponseWriter, r *http.Request, into any) error {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if err == nil {
		err = json.Unmarshal(body, into)
	}
	if err != nil {
		return wire.Errorf(connect.CodeInvalidArgument, "reading the request, which may have %d MiB: %w", maxRequestBytes>>20, err)
	}
	return nil
}
