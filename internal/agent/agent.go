// Package agent is the first process of every container. It starts the container's command and
// every later one, and serves its files and ports. It checks no caller: that is done outside.
package agent

import (
	"io"
	"log"
	"net"
	"net/http"
	"os"

	"connectrpc.com/connect"

	"paddock.dev/paddock/internal/agent/appdir"
	"paddock.dev/paddock/internal/agent/container"
	"paddock.dev/paddock/internal/agent/files"
	"paddock.dev/paddock/internal/agent/gen/agentv1"
	"paddock.dev/paddock/internal/agent/gen/filesystempb"
	"paddock.dev/paddock/internal/agent/gen/processpb"
	"paddock.dev/paddock/internal/agent/interpreter"
	"paddock.dev/paddock/internal/agent/process"
	"paddock.dev/paddock/internal/agent/session"
	"paddock.dev/paddock/internal/agent/spawn"
	"paddock.dev/paddock/internal/agent/wire"
)

// maxMessageBytes bounds one RPC message. Files and long input are streamed instead.
const maxMessageBytes = 32 << 20

// sessionLost has "was not found", by which E2B's SDKs know a sandbox that has ended.
const sessionLost = "the sandbox's session was not found: it has lost its memory, and with that its envs and default user. Create another"

// Config says where an agent finds the parts of its container.
type Config struct {
	// Log takes the output of the container's command.
	Log *os.File
	// MaxProcesses is the RLIMIT_NPROC of every process that the agent starts. Zero sets none.
	MaxProcesses int
	// EtcDir holds the passwd and group files.
	EtcDir string
	// AppDir and VolumeDir are the roots of the routes under /runtime/ and /volume/.
	AppDir, VolumeDir string
}

// Agent serves one container.
type Agent struct {
	server  *http.Server
	spawner *spawn.Spawner
	files   *files.Service
}

// New returns an agent that is ready to Serve.
func New(config Config) *Agent {
	settings := &session.Settings{Accounts: session.Accounts(config.EtcDir)}
	spawner := spawn.New(config.MaxProcesses)
	filesystem := files.New(settings)
	options := connect.WithHandlerOptions(
		connect.WithInterceptors(wire.Codes{}),
		connect.WithReadMaxBytes(maxMessageBytes),
		// A compressor is a megabyte in every snapshot, to save nothing on a local link.
		connect.WithCompression("gzip", nil, nil),
	)

	mux := http.NewServeMux()
	mux.Handle(agentv1.NewContainerHandler(container.New(settings, spawner, config.Log), options))
	mux.Handle(processpb.NewProcessHandler(process.New(settings, spawner), options))
	mux.Handle(filesystempb.NewFilesystemHandler(filesystem, options))
	mux.HandleFunc("GET /files", filesystem.Download)
	mux.HandleFunc("POST /files", filesystem.Upload)
	files.RegisterVolume(mux, config.VolumeDir)
	appdir.New(settings, spawner, config.AppDir).Register(mux)
	interpreter.New(settings, spawner).Register(mux)
	mux.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })

	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetUnencryptedHTTP2(true)
	return &Agent{spawner: spawner, files: filesystem, server: &http.Server{
		Protocols: &protocols,
		ErrorLog:  log.New(io.Discard, "", 0), // Standard error is the container's log.
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch id := r.Header.Get(wire.SessionHeader); {
			case id != "" && id != settings.ID():
				wire.WriteJSON(w, http.StatusBadGateway, map[string]any{"code": http.StatusBadGateway, "message": sessionLost})
			case r.Method == http.MethodConnect:
				tunnel(w, r)
			default:
				mux.ServeHTTP(w, r)
			}
		}),
	}}
}

// Serve answers HTTP/1.1 and h2c on l, a TCP listener, until Close.
func (a *Agent) Serve(l net.Listener) error { return a.server.Serve(readingAhead{l}) }

// Close stops serving and kills what the agent started.
func (a *Agent) Close() {
	a.server.Close()
	a.files.Close()
	a.spawner.Close()
}
