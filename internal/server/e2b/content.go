package e2b

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	_ "embed" // For the clerk's program.
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentclient "paddock.dev/paddock/internal/agent/client"
	"paddock.dev/paddock/internal/overload"
	"paddock.dev/paddock/internal/server/e2b/access"
	"paddock.dev/paddock/internal/server/e2b/api"
	"paddock.dev/paddock/internal/server/reach"
)

//go:embed clerk.py
var clerkProgram string

const (
	// claimNameIndex finds the claims of one name in every namespace.
	claimNameIndex = "e2b.name"
	maxPathBytes   = 4096
)

// contentOptions are those of a call for a volume's content.
type contentOptions struct {
	Path  string `json:"path"`
	Force bool   `json:"force"`
	fileMetadata
	Depth *uint32 `json:"depth,omitempty"`
	// Draft is the path in the volume that an upload has until it is whole.
	Draft string `json:"draft,omitempty"`
}

type fileMetadata struct {
	UID  *uint32 `json:"uid,omitempty"`
	GID  *uint32 `json:"gid,omitempty"`
	Mode *uint32 `json:"mode,omitempty"`
}

func (s *Server) routeVolumeContent() {
	for _, call := range []string{"GET dir", "POST dir", "GET file", "PUT file", "GET path", "PATCH path", "DELETE path"} {
		s.routes.HandleKeyless(strings.Replace(call, " ", " /volumecontent/{id}/", 1), func(w http.ResponseWriter, r *http.Request) error {
			return s.content(w, r, call)
		})
	}
}

func readContentOptions(query url.Values) (contentOptions, error) {
	o := contentOptions{Path: query.Get("path"), Force: query.Get("force") == "true"}
	if o.Path == "" || len(o.Path) > maxPathBytes || strings.Contains(o.Path, "\x00") {
		return o, api.Errorf(http.StatusBadRequest, "path must have from 1 to %d bytes, and no NUL", maxPathBytes)
	}
	for name, field := range map[string]**uint32{"uid": &o.UID, "gid": &o.GID, "mode": &o.Mode, "depth": &o.Depth} {
		if query.Has(name) {
			n, err := strconv.ParseUint(query.Get(name), 10, 31)
			if err != nil {
				return o, api.Errorf(http.StatusBadRequest, "%s is not a whole number", name)
			}
			*field = new(uint32(n))
		}
	}
	return o, nil
}

// volumeByToken returns the volume of the request's ID, in whichever namespace its token is for.
func (s *Server) volumeByToken(r *http.Request) (*corev1.PersistentVolumeClaim, error) {
	var namesakes corev1.PersistentVolumeClaimList
	if err := s.cached.List(r.Context(), &namesakes, client.MatchingFields{claimNameIndex: r.PathValue("id")}); err != nil {
		return nil, err
	}
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	for _, claim := range namesakes.Items {
		if isVolume(&claim) && s.key.Opens(token, access.Volume, &claim) {
			return &claim, nil
		}
	}
	return nil, api.Errorf(http.StatusUnauthorized, "the volume's token is wrong, or the volume has been deleted")
}

func (s *Server) content(w http.ResponseWriter, r *http.Request, call string) error {
	claim, err := s.volumeByToken(r)
	if err != nil {
		return err
	}
	if err := overload.AdmitStream(r.Context(), overload.Namespace(claim.Namespace)); err != nil {
		return err
	}
	options, err := readContentOptions(r.URL.Query())
	if err == nil && r.Method == http.MethodPatch {
		err = api.Decode(w, r, &options.fileMetadata)
	}
	if err != nil {
		return err
	}
	clerk, err := s.summonClerk(r.Context(), claim)
	if err != nil {
		return err
	}

	if r.Method == http.MethodPut {
		options.Draft = "/.upload-" + rand.Text()
	}
	output, sink := io.Pipe()
	encoded, _ := json.Marshal(options) // It holds nothing that can fail.
	command := agentclient.Command{Args: []string{"python3", "-IS", "-c", clerkProgram, clerkMount, call, string(encoded)}, Stdout: sink}
	if r.Method == http.MethodPut {
		command.Stdin = r.Body
	}
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer output.Close()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	helpers.Go(func() { s.detainClerk(ctx, claim) })
	helpers.Go(func() {
		agent := s.reach.Agent(reach.RefTo(clerk))
		code, err := agent.Exec(ctx, command)
		if err != nil && options.Draft != "" {
			defer removeDraft(ctx, agent, options.Draft)
		}
		if err == nil && code != 0 {
			err = fmt.Errorf("its program ended with code %d", code)
		}
		sink.CloseWithError(err)
	})
	return relayClerk(w, bufio.NewReader(output), call == "GET file")
}

// removeDraft clears up after an upload whose program was killed when its caller was cut off.
func removeDraft(ctx context.Context, agent *agentclient.Client, draft string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	_, _ = agent.Exec(ctx, agentclient.Command{Args: []string{"rm", "-f", clerkMount + draft}}) // No caller is left to tell.
}

func relayClerk(w http.ResponseWriter, output *bufio.Reader, file bool) error {
	var status int
	if _, err := fmt.Fscanln(output, &status); err != nil || status < http.StatusOK || status > 599 {
		return fmt.Errorf("the sandbox that mounts the volume did not answer: %w", cmp.Or(err, io.ErrUnexpectedEOF))
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Type", "application/json")
	if file && status == http.StatusOK {
		w.Header().Set("Content-Type", "application/octet-stream")
	}
	w.WriteHeader(status)
	if _, err := io.Copy(w, output); err != nil {
		panic(http.ErrAbortHandler) // The body has no length, so only a broken reply shows that it is short.
	}
	return nil
}
