package telemetry

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
)

func TestLogs(t *testing.T) {
	fail := func(err error) func(logr.Logger) {
		return func(l logr.Logger) { l.Error(fmt.Errorf("writing: %w", err), "Failed") }
	}
	terminating := apierrors.NewForbidden(corev1.Resource("pods"), "a", errors.New("going"))
	terminating.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: corev1.NamespaceTerminatingCause}}
	for name, test := range map[string]struct {
		level slog.Level
		log   func(logr.Logger)
		want  string
	}{
		"a reconciler's object is named once": {log: func(l logr.Logger) {
			l.WithValues("controller", "pool", "controllerGroup", "g", "controllerKind", "SandboxWarmPool").
				WithValues("SandboxWarmPool", klog.KRef("team", "warm")).WithValues("namespace", "team", "name", "warm").
				WithValues("reconcileID", "1").Error(errors.New("no"), "Failed")
		}, want: `"level":"ERROR","msg":"Failed","controller":"pool","pool":"team/warm","err":"no"}`},
		"values are spelt as in text": {log: func(l logr.Logger) {
			l.WithValues("name", "n").Info("Did", "pod", types.NamespacedName{Namespace: "team", Name: "a"}, "took", time.Second)
		}, want: `"level":"INFO","msg":"Did","name":"n","pod":"team/a","took":"1s"}`},
		"a refusal is an error":         {log: fail(apierrors.NewUnauthorized("who")), want: `"level":"ERROR","msg":"Failed","err":"writing: who"}`},
		"a cancellation is routine":     {log: fail(context.Canceled)},
		"a conflict is routine":         {log: fail(apierrors.NewConflict(corev1.Resource("pods"), "a", errors.New("newer")))},
		"a namespace's end is routine":  {log: fail(terminating)},
		"debug shows what is routine":   {slog.LevelDebug, fail(context.Canceled), `"level":"DEBUG","msg":"Failed","err":"writing: context canceled"}`},
		"debug shows verbose lines":     {slog.LevelDebug, func(l logr.Logger) { l.V(1).Info("More") }, `"level":"DEBUG","msg":"More"}`},
		"debug stops short of requests": {slog.LevelDebug, func(l logr.Logger) { l.V(6).Info("Request") }, ""},
	} {
		var out strings.Builder
		test.log(logr.FromSlogHandler(newHandler(&out, true, test.level)))
		if _, got, _ := strings.Cut(strings.TrimSpace(out.String()), ","); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
