package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"paddock.dev/paddock/internal/server/console"
)

func newConsoleCommand(p *program) *cobra.Command {
	var serverURL string
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Print a link that signs in to the web console",
		Long: fmt.Sprintf(`Print a link that signs in to the web console, with the permissions of the kubeconfig's token.

The link works once, within %.0f minutes. If the kubeconfig is a cluster's own, --url says where Paddock's server is.`, console.TicketLife.Minutes()),
		Example: `  paddock console
  paddock console -n team --url https://paddock.example.com`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := p.connect()
			if err != nil {
				return err
			}
			link, err := consoleLink(cmd.Context(), c.config, serverURL, c.namespace)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(p.Out, link)
			return err
		},
	}
	cmd.Flags().StringVar(&serverURL, "url", "", "where you and your browser reach Paddock's server (default: ask the kubeconfig's server)")
	return cmd
}

// consoleLink asks Paddock's server, which is the kubeconfig's server if serverURL is empty, for a ticket.
func consoleLink(ctx context.Context, config *rest.Config, serverURL, namespace string) (string, error) {
	client, err := serverClient(config, serverURL)
	if err != nil {
		return "", err
	}
	ticket, err := fetchTicket(ctx, client, cmp.Or(serverURL, config.Host))
	if err != nil {
		return "", err
	}
	page, err := url.JoinPath(cmp.Or(serverURL, ticket.URL, config.Host), console.Path)
	// A browser keeps the fragment to itself, so it reaches no log.
	return page + "#" + url.Values{"namespace": {namespace}, "ticket": {ticket.Ticket}}.Encode(), err
}

// serverClient sends the kubeconfig's token. It trusts a named server as a browser does, by the system's CAs.
func serverClient(config *rest.Config, serverURL string) (*http.Client, error) {
	if serverURL == "" {
		return rest.HTTPClientFor(config)
	}
	parsed, err := url.Parse(serverURL)
	if err != nil {
		return nil, fmt.Errorf("--url: %w", err)
	}
	ip, _ := netip.ParseAddr(parsed.Hostname())
	if loopback := ip.IsLoopback() || parsed.Hostname() == "localhost"; parsed.Scheme != "https" && (parsed.Scheme != "http" || !loopback) {
		return nil, fmt.Errorf("--url %q would get your token, so it must begin with https://, or with http:// and a loopback address", serverURL)
	}
	transport, err := rest.HTTPWrappersForConfig(config, http.DefaultTransport)
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}, err
}

func fetchTicket(ctx context.Context, client *http.Client, serverURL string) (ticket console.Ticket, err error) {
	address, err := url.JoinPath(serverURL, console.TicketPath)
	if err != nil {
		return ticket, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, nil)
	if err != nil {
		return ticket, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return ticket, err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusOK {
		return ticket, json.NewDecoder(resp.Body).Decode(&ticket)
	}
	var status metav1.Status
	_ = json.NewDecoder(resp.Body).Decode(&status) // Any other body leaves it empty.
	switch status.Code {
	case 0, http.StatusNotFound, http.StatusForbidden: // The last two are an API server's.
		return ticket, fmt.Errorf("%s answered %s, and so is not Paddock's server: give that with --url", serverURL, resp.Status)
	case http.StatusUnauthorized:
		return ticket, fmt.Errorf("%s: the console takes a kubeconfig with a token, not a client certificate", status.Message)
	}
	return ticket, errors.New(status.Message)
}
