package overload

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestAFloodLeavesRoomForOthers(t *testing.T) {
	for _, floods := range []int{1, 2, 10, 100} {
		s, random := &New(Defaults()).calls, rand.New(rand.NewPCG(1, uint64(floods)))
		for range 100_000 {
			holder := fmt.Sprint(random.IntN(floods))
			if err := s.take(holder, 1); err != nil && !apierrors.IsTooManyRequests(err) {
				t.Fatal(err)
			} else if random.IntN(4) == 0 && err == nil {
				s.give(holder, 1)
			}
		}
		got := 0
		for s.take("newcomer", 1) == nil {
			got++
		}
		if fair := Defaults().Calls / (floods + 1); got < fair/3 || floods == 1 && s.held["0"] != 1024 {
			t.Errorf("beside %d floods, of which one holds %d, a newcomer gets %d", floods, s.held["0"], got)
		}
	}
}

// site admits /call/HOLDER and /stream/HOLDER, and verifies /verify/. Those then last until their callers
// hang up, or for a POST until its body ends. /upload/HOLDER is a stream.
type site struct {
	*httptest.Server
	t     *testing.T
	guard *Guard
}

func newSite(t *testing.T, change func(*Limits)) *site {
	limits := Defaults()
	change(&limits)
	hold := func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/health", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("/switch", func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: other\r\n\r\n")
			_, _ = io.Copy(io.Discard, conn)
		}
	})
	mux.HandleFunc("/{kind}/{holder...}", func(w http.ResponseWriter, r *http.Request) {
		var err error
		switch ctx, holder := r.Context(), r.PathValue("holder"); r.PathValue("kind") {
		case "call":
			err = errors.Join(Admit(ctx, holder), Admit(ctx, holder))
		case "stream", "upload":
			err = AdmitStream(ctx, holder)
		case "verify":
			_, err = Verify(ctx, func() (any, error) { hold(w, r); return nil, nil })
		}
		if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
			w.WriteHeader(int(refusal.ErrStatus.Code))
		} else if r.Method == http.MethodGet {
			hold(w, r)
		} else if _, err := io.Copy(io.Discard, r.Body); errors.Is(err, os.ErrDeadlineExceeded) {
			w.WriteHeader(http.StatusRequestTimeout)
		}
	})
	s := &site{Server: httptest.NewUnstartedServer(nil), t: t, guard: New(limits)}
	s.Config = s.guard.Server(t.Context(), mux)
	t.Cleanup(s.Close)
	return s
}

func (s *site) expect(path string, want int) (hangUp func()) {
	s.t.Helper()
	ctx, cancel := context.WithCancel(s.t.Context())
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, s.URL+path, nil)
	resp, err := s.Client().Do(req) //nolint:bodyclose // hangUp closes it.
	if err != nil || resp.StatusCode != want {
		s.t.Fatalf("%s: got %v and %v, want %d", path, resp, err, want)
	}
	return func() {
		cancel()
		resp.Body.Close()
	}
}

func (s *site) await(what string, done func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatal("never: " + what)
		}
	}
}

func (s *shares) holders() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.held)
}

func eachProtocol(t *testing.T, change func(*Limits), test func(*testing.T, *site)) {
	for name, h2 := range map[string]bool{"HTTP1": false, "HTTP2": true} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, change)
			s.EnableHTTP2 = h2
			s.StartTLS()
			test(t, s)
		})
	}
}

func TestSharesOfCallsAndStreams(t *testing.T) {
	eachProtocol(t, func(l *Limits) { l.Calls, l.Streams = 4, 2 }, func(_ *testing.T, s *site) {
		var open []func()
		for _, step := range []struct {
			path string
			want int
		}{
			{"/stream/ada", 200}, {"/stream/ada", 429}, {"/stream/bob", 200}, {"/stream/cy", 503},
			{"/call/ada", 200}, {"/call/ada", 200}, {"/call/ada", 429}, {"/call/bob", 200}, {"/call/cy", 200}, {"/call/di", 503},
			{"/health", 200},
		} {
			open = append(open, s.expect(step.path, step.want))
		}
		for _, hangUp := range open {
			hangUp()
		}
		s.await("all is given back", func() bool { return s.guard.calls.holders()+s.guard.streams.holders() == 0 })
		s.expect("/call/ada", 200)()
		s.CloseClientConnections()
		s.await("no connection is tracked", func() bool {
			l := &s.guard.conns
			l.mu.Lock()
			defer l.mu.Unlock()
			return l.weight+len(l.conns)+l.waiting.Len() == 0
		})
	})
}

func TestUnknownCredentialsDelayNoTenant(t *testing.T) {
	eachProtocol(t, func(l *Limits) { l.Unverified = 4 }, func(_ *testing.T, s *site) {
		defer s.expect("/verify/", 200)()
		defer s.expect("/verify/", 200)()
		s.expect("/verify/", 429)()
		s.expect("/call/ada", 200)()
		s.expect("/health", 200)()
	})
}

func TestATurnThatNeverComesInvitesAnotherTry(t *testing.T) {
	limits := Defaults()
	limits.Verifying = 0
	g := New(limits)
	ctx, cancel := context.WithTimeout(context.WithValue(t.Context(), requestKey{}, &request{guard: g}), 0)
	defer cancel()
	if _, err := Verify(ctx, func() (any, error) { return nil, nil }); !apierrors.IsServiceUnavailable(err) || g.unverified.holders() != 0 {
		t.Errorf("got %v, and %d holders are left", err, g.unverified.holders())
	}
}

func TestSilentConnectionsGiveWay(t *testing.T) {
	s := newSite(t, func(l *Limits) { l.Unauthenticated = 4 })
	s.Start()
	defer s.expect("/stream/ada", 200)()
	var silent []net.Conn
	for range 10 {
		conn, err := net.Dial("tcp", s.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		silent = append(silent, conn)
	}
	s.expect("/health", 200)()
	for i, conn := range silent[:6] {
		_ = conn.SetReadDeadline(time.Now().Add(20 * time.Second)) // Sooner than the server's own.
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("connection %d: %v", i, err)
		}
	}
	if s.guard.streams.holders() != 1 {
		t.Error("the tenant's stream, though the oldest, should stay open")
	}
}

func TestAnUnauthenticatedClientWhoSwitchesProtocolsGivesWay(t *testing.T) {
	s := newSite(t, func(l *Limits) { l.Unauthenticated = 3 })
	s.Start()
	resp, err := s.Client().Get(s.URL + "/switch")
	if err != nil || resp.StatusCode != http.StatusSwitchingProtocols {
		t.Fatalf("got %v and %v", resp, err)
	}
	defer resp.Body.Close()
	s.expect("/health", 200)()
	defer time.AfterFunc(20*time.Second, func() { resp.Body.Close() }).Stop()
	if _, err := resp.Body.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the server should have closed it, but a read gives %v", err)
	}
}

func TestOnlyAStreamsBodyMayBeSlow(t *testing.T) {
	eachProtocol(t, func(l *Limits) { l.Read = 2 * time.Second }, func(t *testing.T, s *site) {
		t.Parallel()
		post := func(path string) (*io.PipeWriter, <-chan string) {
			body, sender := io.Pipe()
			status := make(chan string, 1)
			go func() {
				resp, err := s.Client().Post(s.URL+path, "", body)
				if err != nil {
					status <- err.Error()
					return
				}
				resp.Body.Close()
				status <- resp.Status
			}()
			return sender, status
		}
		defer s.expect("/call/bob", 200)()
		upload, uploaded := post("/upload/ada")
		s.await("the upload begins", func() bool { return s.guard.streams.holders() == 1 })
		call, called := post("/call/ada")
		defer call.Close()
		if got := <-called; got != "408 Request Timeout" {
			t.Errorf("a call with a slow body: %s", got)
		}
		upload.Close()
		if got := <-uploaded; got != "200 OK" {
			t.Errorf("an upload that is slower still: %s", got)
		}
		s.guard.calls.mu.Lock()
		defer s.guard.calls.mu.Unlock()
		if s.guard.calls.held["bob"] != 1 {
			t.Error("a call that has arrived may take its time")
		}
	})
}

func BenchmarkAdmit(b *testing.B) {
	g := New(Defaults())
	handler := g.track(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _ = Admit(r.Context(), "ada") }))
	req := httptest.NewRequestWithContext(context.WithValue(b.Context(), connKey{}, g.conns.add(nil)), http.MethodGet, "/", nil)
	w := httptest.NewRecorder()
	for b.Loop() {
		handler.ServeHTTP(w, req)
	}
}
