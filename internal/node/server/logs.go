package server

import (
	"errors"
	"io"
	"math"
	"net/http"
	"strconv"
	"time"

	"paddock.dev/paddock/internal/node/podlog"
)

func (s *server) logs(w http.ResponseWriter, r *http.Request) error {
	log, err := s.pods.Log(podName(r), r.PathValue("container"))
	if err != nil {
		return err
	}
	// The API server has validated these.
	query := podlog.Query{
		Previous:   r.FormValue("previous") == "true",
		Follow:     r.FormValue("follow") == "true",
		Timestamps: r.FormValue("timestamps") == "true",
	}
	query.Since, _ = time.Parse(time.RFC3339, r.FormValue("sinceTime"))
	if n, err := strconv.ParseInt(r.FormValue("sinceSeconds"), 10, 32); err == nil {
		query.Since = time.Now().Add(-time.Duration(n) * time.Second)
	}
	if n, err := strconv.ParseInt(r.FormValue("tailLines"), 10, 64); err == nil {
		query.TailLines = &n
	}
	out := &logWriter{w: w, left: math.MaxInt64}
	if n, err := strconv.ParseInt(r.FormValue("limitBytes"), 10, 64); err == nil {
		out.left = n
	}
	w.Header().Set("Content-Type", "text/plain")
	if err := log.Copy(r.Context(), out, query); !out.begun {
		return err
	}
	return nil
}

// logWriter sends each write at once, up to a limit.
type logWriter struct {
	w     http.ResponseWriter
	left  int64
	begun bool
}

func (l *logWriter) Write(p []byte) (int, error) {
	l.begun = true
	n, err := l.w.Write(p[:min(int64(len(p)), l.left)])
	if l.left -= int64(n); err == nil && l.left == 0 {
		err = io.EOF
	}
	return n, errors.Join(err, http.NewResponseController(l.w).Flush())
}
