// Package wire holds the conventions that the agent's services and its client share: headers,
// keepalives, the code that each kind of failure gets, and how a tunnel is opened, copied and closed.
package wire

import (
	"net/http"
	"strconv"
	"time"
)

// ExecHeader marks a process call as kubectl exec's. The process then has the container's own
// user and working directory, and death by a signal is exit code 128 plus its number.
const ExecHeader = "Paddock-Exec"

// VolumeDir is where a sandbox mounts the volume whose content it serves, and begins the routes for that.
const VolumeDir = "/volume"

// SessionHeader names the session that a call counts on. An agent that has been started afresh has
// none, and would run the call as another user and without its variables.
const SessionHeader = "Paddock-Session"

// User returns the user that a call names, or "" for the default one.
func User(h http.Header) string {
	name, _, _ := (&http.Request{Header: h}).BasicAuth()
	return name
}

// Keepalive tells a stream when it has been idle for as long as its caller allows.
type Keepalive struct {
	interval time.Duration
}

// NewKeepalive reads the interval that a call asks for, if any.
func NewKeepalive(h http.Header) Keepalive {
	seconds, err := strconv.ParseUint(h.Get("Keepalive-Ping-Interval"), 10, 31)
	if err != nil {
		return Keepalive{}
	}
	return Keepalive{time.Duration(seconds) * time.Second}
}

// Due fires one interval from now, or never if the caller asked for no keepalives.
func (k Keepalive) Due() <-chan time.Time {
	if k.interval == 0 {
		return nil
	}
	return time.After(k.interval)
}
