package console

import (
	"context"
	"net/http"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"paddock.dev/paddock/internal/overload"
	"paddock.dev/paddock/internal/server/auth"
	"paddock.dev/paddock/internal/server/httpjson"
	"paddock.dev/paddock/internal/server/reach"
)

const (
	// TicketPath answers a POST that has a bearer token with a Ticket.
	TicketPath = apiPath + "/tickets"

	// TicketLife is how long a link can be opened.
	TicketLife  = 5 * time.Minute
	sessionLife = 12 * time.Hour

	// A page cannot give a WebSocket headers, so the session is the last of its subprotocols.
	protocolHeader  = "Sec-WebSocket-Protocol"
	sessionProtocol = ", session.paddock.dev."
)

// Ticket is what a link needs.
type Ticket struct {
	Ticket string `json:"ticket"`
	// URL is where browsers reach the server. It is empty if the server has not been told.
	URL string `json:"url,omitempty"`
}

func (c *Console) issueTicket(req *http.Request) (any, error) {
	if req.Header.Get(authenticationv1.ImpersonateUserHeader) != "" {
		return nil, apierrors.NewBadRequest("the console acts as the owner of a token, and cannot impersonate")
	}
	if _, err := c.cfg.Reviewer.Identify(req); err != nil {
		return nil, err
	}
	return Ticket{Ticket: c.seal.close(ticket, auth.BearerToken(req), time.Now().Add(TicketLife)), URL: c.cfg.URL}, c.page.checkBuilt()
}

func (c *Console) redeemTicket(req *http.Request) (any, error) {
	const dead = `this link has expired or has been used: run "paddock console" for another`
	link, ok := c.seal.open(ticket, auth.BearerToken(req), time.Now())
	if !ok {
		return nil, apierrors.NewUnauthorized(dead)
	}
	user, err := c.cfg.Reviewer.Authenticate(req.Context(), link.token)
	if err != nil {
		return nil, err // The link is not spent, so it can be tried again.
	}
	if !c.seal.spend(link) {
		return nil, apierrors.NewUnauthorized(dead)
	}
	return map[string]string{"token": c.seal.close(session, link.token, time.Now().Add(sessionLife)), "user": user.Username}, nil
}

// asUser gives next the request with the user's token in place of the session, and ends it with the session.
func (c *Console) asUser(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		protocols, sealed, socket := strings.Cut(req.Header.Get(protocolHeader), sessionProtocol)
		if !socket {
			sealed = auth.BearerToken(req)
		}
		if strings.HasSuffix(req.URL.Path, filesPath) {
			overload.ExpectStream(req.Context())
		}
		signedIn, _ := c.seal.open(session, sealed, time.Now())
		if _, err := c.cfg.Reviewer.Authenticate(req.Context(), signedIn.token); err != nil {
			if apierrors.IsUnauthorized(err) {
				w.Header().Set("WWW-Authenticate", "Bearer")
			}
			httpjson.WriteStatus(w, err)
			return
		}
		ctx, cancel := context.WithDeadline(req.Context(), signedIn.expiry)
		defer cancel()
		req = req.Clone(ctx)
		reach.RemoveHeaders(req.Header, "Cookie", "Impersonate-")
		req.Header.Set("Authorization", "Bearer "+signedIn.token)
		if socket {
			req.Header.Set(protocolHeader, protocols)
		}
		next.ServeHTTP(w, req)
	})
}
