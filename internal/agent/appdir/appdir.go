// Package appdir serves, under /runtime/, the routes that agent-sandbox's SDKs expect of an
// image's default runtime: commands and files in one application directory.
package appdir

import (
	"net/http"

	"paddock.dev/paddock/internal/agent/files"
	"paddock.dev/paddock/internal/agent/session"
	"paddock.dev/paddock/internal/agent/spawn"
	"paddock.dev/paddock/internal/agent/wire"
)

// Service serves the routes for one directory.
type Service struct {
	settings *session.Settings
	spawner  *spawn.Spawner
	dir      string
}

// New returns a Service rooted at dir, which it makes when it is first needed.
func New(settings *session.Settings, spawner *spawn.Spawner, dir string) *Service {
	return &Service{settings: settings, spawner: spawner, dir: dir}
}

// Register adds the routes to mux.
func (s *Service) Register(mux *http.ServeMux) {
	mux.HandleFunc("GET /runtime/{$}", func(w http.ResponseWriter, _ *http.Request) {
		wire.WriteJSON(w, http.StatusOK, map[string]string{"status": "ok"})
	})
	mux.Handle("POST /runtime/execute", s.route(s.execute))
	mux.Handle("POST /runtime/upload", s.route(rooted(upload)))
	mux.Handle("GET /runtime/download/{path...}", s.route(rooted(download)))
	mux.Handle("GET /runtime/list/{path...}", s.route(rooted(list)))
	mux.Handle("GET /runtime/exists/{path...}", s.route(rooted(exists)))
}

// handler serves a route in the directory p.Dir. If it returns an error it has written nothing.
type handler func(w http.ResponseWriter, r *http.Request, p session.Profile) error

func (s *Service) route(serve handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		p, err := s.settings.For("")
		if err == nil {
			// A user who may not make the directory stays in the working directory.
			if files.MkdirAll(files.Whole, p.User, s.dir) == nil {
				p.Dir = s.dir
			}
			err = serve(w, r, p)
		}
		if err != nil {
			wire.WriteJSON(w, status(err), map[string]string{"message": wire.Message(err)})
		}
	}
}

func status(err error) int {
	if files.Escapes(err) {
		return http.StatusForbidden
	}
	return wire.Status(err)
}
