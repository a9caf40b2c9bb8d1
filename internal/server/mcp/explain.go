package mcp

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
)

// explain adds the next step to an error that does not have one of its own.
func explain(err error) error {
	var next string
	dial, _ := errors.AsType[*net.OpError](err)
	switch {
	case dial != nil && dial.Op == "dial":
		next = "Paddock cannot be reached, so ask the user to check that it is running"
	case apierrors.IsAlreadyExists(err):
		next = "choose another name, or leave the name out"
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause), apierrors.IsUnauthorized(err):
		next = "ask the user to check this server's credentials and namespace"
	case apierrors.IsForbidden(err):
		next = "if a quota is used up, delete sandboxes that you no longer need, and otherwise ask the user for the right"
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.EISDIR):
		next = "run ls or find to look for the file"
	case errors.Is(err, context.DeadlineExceeded):
		next = "it took too long but may still happen, so call list to see the sandbox's state"
	default:
		return err
	}
	return fmt.Errorf("%w: %s", err, next)
}

func checkName(argument, name string) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf(`%s %.80q is not a valid name: use up to 253 lower-case letters, digits and "-", with a letter or digit at each end`, argument, name)
	}
	return nil
}

// within returns an optional number, or fallback if it was left out.
func within(argument string, n, fallback, most int) (int, error) {
	switch {
	case n == 0:
		return fallback, nil
	case n < 0 || n > most:
		return 0, fmt.Errorf("%s must be from 1 to %d, but is %d", argument, most, n)
	}
	return n, nil
}
