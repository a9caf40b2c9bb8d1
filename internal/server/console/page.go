package console

import (
	"bytes"
	"crypto/rand"
	"embed"
	"fmt"
	"io/fs"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// embedded has web/bundle only after "make build".
//
//go:embed web
var embedded embed.FS

const bundle = "web/bundle/"

// policy admits one script by its nonce, and not all of this origin's, where a signed URL serves any
// file of a sandbox. The terminal writes its own styles, which with these sources can load nothing else.
const policy = "default-src 'none'; script-src 'nonce-%s'; worker-src 'none'; style-src 'self' 'unsafe-inline'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// page serves the console's files.
type page struct{ files fs.FS }

func (p page) checkBuilt() error {
	if _, err := fs.Stat(p.files, bundle+"console.js"); err != nil {
		missing := apierrors.NewServiceUnavailable(`this server was built without the console: build it with "make build", not with Go alone`)
		missing.ErrStatus.Code = http.StatusNotImplemented
		return missing
	}
	return nil
}

func (p page) serve(w http.ResponseWriter, _ *http.Request) {
	html, err := fs.ReadFile(p.files, "web/index.html")
	if err == nil {
		err = p.checkBuilt()
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotImplemented)
		return
	}
	nonce := rand.Text()
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", fmt.Sprintf(policy, nonce))
	w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
	w.Header().Set("Referrer-Policy", "no-referrer")
	_, _ = w.Write(bytes.Replace(html, []byte("NONCE"), []byte(nonce), 1)) // It fails only if the caller has gone.
}

func (p page) serveAsset(w http.ResponseWriter, req *http.Request) {
	http.ServeFileFS(w, req, p.files, bundle+req.PathValue("file"))
}
