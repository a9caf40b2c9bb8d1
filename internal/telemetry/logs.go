package telemetry

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"runtime"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// SetLogs sends all that the process logs, through slog, log, klog or controller-runtime, to w.
func SetLogs(w io.Writer, json bool, level slog.Level) {
	handler := newHandler(w, json, level)
	slog.SetDefault(slog.New(handler))
	logger := logr.FromSlogHandler(handler)
	log.SetLogger(logger)
	klog.SetLoggerWithOptions(logger, klog.ContextualLogger(true))
}

func newHandler(w io.Writer, json bool, level slog.Level) slog.Handler {
	opts := &slog.HandlerOptions{Level: level, ReplaceAttr: spell}
	if json {
		return quiet{Handler: slog.NewJSONHandler(w, opts)}
	}
	return quiet{Handler: slog.NewTextHandler(w, opts)}
}

// spell writes a value alike in both formats.
func spell(_ []string, a slog.Attr) slog.Attr {
	switch value := a.Value.Any().(type) {
	case types.NamespacedName:
		return slog.String(a.Key, strings.TrimPrefix(value.String(), "/"))
	case time.Duration:
		return slog.String(a.Key, value.String())
	case slog.Level: // Kubernetes has levels in between.
		if value < slog.LevelInfo {
			return slog.Any(a.Key, slog.LevelDebug)
		}
	}
	return a
}

// quiet keeps what is routine for the level debug, and names an object once, as KIND=NAMESPACE/NAME.
type quiet struct {
	slog.Handler
	named bool
}

func (q quiet) Handle(ctx context.Context, r slog.Record) error {
	if routine(r) {
		if r.Level = slog.LevelDebug; !q.Enabled(ctx, r.Level) {
			return nil
		}
	}
	return q.Handler.Handle(ctx, r)
}

func (q quiet) WithAttrs(attrs []slog.Attr) slog.Handler {
	kept := make([]slog.Attr, 0, len(attrs))
	for _, a := range attrs {
		object, isObject := a.Value.Any().(klog.ObjectRef)
		switch {
		case isObject:
			kept, q.named = append(kept, slog.String(keyOf(a.Key), object.String())), true
		case a.Key == "controllerGroup", a.Key == "controllerKind", a.Key == "reconcileID":
		case q.named && (a.Key == "namespace" || a.Key == "name"):
		default:
			kept = append(kept, a)
		}
	}
	return quiet{q.Handler.WithAttrs(kept), q.named}
}

func (q quiet) WithGroup(name string) slog.Handler { return quiet{q.Handler.WithGroup(name), q.named} }

// keyOf returns the word that the command line has for a kind.
func keyOf(kind string) string {
	if kind != "Sandbox" {
		kind = strings.TrimPrefix(strings.TrimPrefix(kind, "Sandbox"), "Warm")
	}
	return strings.ToLower(kind)
}

// routine reports whether a record is one that a healthy run has many of.
func routine(r slog.Record) (is bool) {
	if r.Level == slog.LevelInfo {
		// It tells of each step of each controller's start and end. Its package log relays the API server's warnings.
		frame, _ := runtime.CallersFrames([]uintptr{r.PC}).Next()
		within, ok := strings.CutPrefix(frame.Function, "sigs.k8s.io/controller-runtime/pkg/")
		return ok && !strings.HasPrefix(within, "log.")
	}
	r.Attrs(func(a slog.Attr) bool {
		err, _ := a.Value.Any().(error)
		// The work was called off, lost a race and is tried again, or is for a tenant that is going.
		is = errors.Is(err, context.Canceled) || apierrors.IsConflict(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
		return !is
	})
	return is
}
