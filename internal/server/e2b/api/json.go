package api

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"paddock.dev/paddock/internal/reply"
)

// MaxBody is the most bytes that a JSON request may have.
const MaxBody = 1 << 20

// Decode reads a JSON body into v, which an empty body leaves as it is. It refuses fields that v
// lacks, so that no option is accepted and then ignored.
func Decode(w http.ResponseWriter, r *http.Request, v any) error {
	tooLarge := Errorf(http.StatusRequestEntityTooLarge, "the body is over the limit of %d bytes", MaxBody)
	if r.ContentLength > MaxBody {
		return tooLarge
	}
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, MaxBody))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(v)
	if err == nil {
		if _, err = decoder.Token(); err == nil {
			err = errors.New("more follows the first value")
		}
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return tooLarge
	}
	if !errors.Is(err, io.EOF) {
		return Errorf(http.StatusBadRequest, "the body is not valid: %v", err)
	}
	return nil
}

// WriteJSON replies with a status and a body. It returns nil, so that a Handler can end with it.
func WriteJSON(w http.ResponseWriter, status int, body any) error {
	reply.JSON(w, status, body)
	return nil
}

// NoContent replies 204. It returns nil, so that a Handler can end with it.
func NoContent(w http.ResponseWriter) error {
	w.WriteHeader(http.StatusNoContent)
	return nil
}
