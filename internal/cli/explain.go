package cli

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/cli-runtime/pkg/printers"
)

// explain words an error of a request to the server at host so that it says what to do next.
func explain(err error, host, namespace string) string {
	if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" {
		if errors.Is(dial, syscall.ECONNREFUSED) {
			return fmt.Sprintf(`Paddock is not running at %s: start it with "paddock up", or point KUBECONFIG at another cluster`, host)
		}
		return fmt.Sprintf("cannot reach %s: %v", host, dial.Err)
	}
	if apierrors.IsUnauthorized(err) {
		return fmt.Sprintf("%s does not accept the kubeconfig's credentials: get new ones, or check KUBECONFIG", host)
	}
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || status.ErrStatus.Details == nil {
		return err.Error()
	}
	details := status.ErrStatus.Details
	for _, k := range []*kind{sandboxKind, snapshotKind, templateKind, poolKind, keyKind} {
		if details.Kind != k.resource {
			continue
		}
		list, remove := k.singular+" ls", k.singular+" rm "+details.Name
		if slices.Contains(kinds, k) {
			list, remove = "ls "+k.plural, "rm "+ref{k, details.Name}.String()
		}
		switch {
		case apierrors.IsNotFound(err) && apierrors.IsUnexpectedServerError(err):
			return fmt.Sprintf("the cluster at %s does not serve %s: install Paddock there, or check KUBECONFIG", host, k.plural)
		case apierrors.IsNotFound(err) && len(details.Causes) == 0:
			return fmt.Sprintf(`no %s %q in namespace %q: "paddock %s" lists them`, k.singular, details.Name, namespace, list)
		case apierrors.IsAlreadyExists(err):
			return fmt.Sprintf(`%s %q already exists: choose another name, or run "paddock %s"`, k.singular, details.Name, remove)
		}
	}
	return err.Error()
}

// oneLine makes text that may come from a sandbox safe to print as one line of a terminal.
func oneLine(text string) string {
	return printers.EscapeTerminal(strings.Join(strings.Fields(text), " "))
}
