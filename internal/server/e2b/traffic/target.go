package traffic

import (
	"cmp"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// target is where a request wants to go.
type target struct {
	// id is empty for a signed URL, which names no sandbox.
	id string
	// port is zero if the request's is not a number of a port.
	port uint16
	// ownOrigin says that the host name is the sandbox's own.
	ownOrigin bool
}

func (t target) userPort() bool { return t.port < envdPort || t.port > codePort }

// targetOf reads the host name PORT-ID.domain, or else the headers. It returns false for a request
// that names no sandbox, as a signed URL does not.
func targetOf(r *http.Request, domain string) (target, bool) {
	if name, ok := strings.CutSuffix(hostname(r.Host), "."+domain); ok {
		if port, id, _ := strings.Cut(name, "-"); id != "" && parsePort(port) != 0 {
			return target{id: id, port: parsePort(port), ownOrigin: true}, true
		}
	}
	if id := r.Header.Get(idHeader); id != "" {
		return target{id: id, port: parsePort(cmp.Or(r.Header.Get(portHeader), strconv.Itoa(envdPort)))}, true
	}
	preflight := r.Method == http.MethodOptions && strings.Contains(r.Header.Get("Access-Control-Request-Headers"), strings.ToLower(idHeader))
	return target{port: envdPort}, preflight
}

// NamesSandbox matches the requests whose host name, under domain, or whose headers name a sandbox.
func NamesSandbox(domain string) func(*http.Request) bool {
	domain = hostname(domain)
	return func(r *http.Request) bool {
		_, ok := targetOf(r, domain)
		return ok
	}
}

func parsePort(text string) uint16 {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0
	}
	return uint16(port)
}

func hostname(host string) string { return strings.ToLower((&url.URL{Host: host}).Hostname()) }
