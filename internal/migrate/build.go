package migrate

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/controller/build"
	"paddock.dev/paddock/internal/kube"
)

// A build was a ConfigMap with its state in an annotation, and each of its tags had two more.
const (
	buildStateAnnotation = "paddock.dev/e2b-build-state"
	commandsAnnotation   = "paddock.dev/e2b-commands"
	// The snapshot has the same user, directory and variables, so this one just goes.
	sessionAnnotation = "paddock.dev/e2b-session"
)

// buildOf returns the TemplateBuild for a ConfigMap and the build's tags, or nil if it holds no build.
func buildOf(stored *corev1.ConfigMap, tags []extv1.SandboxTemplate) *paddockv1.TemplateBuild {
	var old struct {
		Phase              string
		Updated            time.Time
		Tags               []string
		CPUCount, MemoryMB int64
		Reason             struct{ Message, Step string }
		Freed              bool
	}
	b := &paddockv1.TemplateBuild{Namespace: stored.Namespace, Name: stored.Labels[paddockv1.BuildLabel]}
	if json.Unmarshal([]byte(stored.Annotations[buildStateAnnotation]), &old) != nil || stored.Name != paddockv1.BuildPrefix+b.Name {
		return nil
	}
	b.Spec = paddockv1.TemplateBuildSpec{Template: stored.Labels[paddockv1.BuildTemplateLabel], Tags: old.Tags, CPUCount: old.CPUCount, MemoryMB: old.MemoryMB}
	add := func(condition string, status metav1.ConditionStatus, message string) {
		b.Status.Conditions = append(b.Status.Conditions, metav1.Condition{
			Type: condition, Status: status, Reason: "Migrated", Message: message, LastTransitionTime: metav1.NewTime(old.Updated),
		})
	}
	switch old.Phase {
	case "building":
		b.Status.Phase = paddockv1.BuildRunning // The controller fails it, as after any restart.
	case "ready":
		b.Status.Phase = paddockv1.BuildSucceeded
		add(paddockv1.BuildConditionSucceeded, metav1.ConditionTrue, "")
	case "error":
		b.Status.Phase, b.Status.Step = paddockv1.BuildFailed, old.Reason.Step
		add(paddockv1.BuildConditionSucceeded, metav1.ConditionFalse, old.Reason.Message)
	}
	if old.Freed {
		add(paddockv1.BuildConditionReleased, metav1.ConditionTrue, "")
	}
	for line := range strings.Lines(stored.Data["log"]) {
		var entry struct {
			Timestamp      time.Time
			Level, Message string
		}
		if json.Unmarshal([]byte(line), &entry) == nil {
			b.Status.Log = append(b.Status.Log, paddockv1.BuildLogEntry{Timestamp: metav1.NewMicroTime(entry.Timestamp), Level: entry.Level, Message: entry.Message})
		}
	}
	for _, tag := range tags {
		var commands struct{ StartCmd, ReadyCmd string }
		if json.Unmarshal([]byte(tag.Annotations[commandsAnnotation]), &commands) == nil {
			b.Status.Commands = paddockv1.BuildCommands{StartCommand: commands.StartCmd, ReadyCommand: commands.ReadyCmd}
		}
	}
	return b
}

func migrateBuilds(ctx context.Context, c client.Client) error {
	var stored corev1.ConfigMapList
	if err := c.List(ctx, &stored, client.HasLabels{paddockv1.BuildLabel}); err != nil {
		return fmt.Errorf("listing builds to migrate: %w", err)
	}
	for _, item := range stored.Items {
		if err := skipRefused(ctx, "ConfigMap", &item, migrateBuild(ctx, c, &item)); err != nil {
			return err
		}
	}
	return nil
}

// migrateBuild deletes the ConfigMap last, since whatever it still owns goes with it.
func migrateBuild(ctx context.Context, c client.Client, stored *corev1.ConfigMap) error {
	var tags extv1.SandboxTemplateList
	ofBuild := []client.ListOption{client.InNamespace(stored.Namespace), client.MatchingLabels{paddockv1.BuildLabel: stored.Labels[paddockv1.BuildLabel]}}
	if err := c.List(ctx, &tags, ofBuild...); err != nil {
		return err
	}
	b := buildOf(stored, tags.Items)
	if b == nil {
		return nil
	}
	status := b.DeepCopy().Status
	err := c.Create(ctx, b)
	if apierrors.IsAlreadyExists(err) {
		b = &paddockv1.TemplateBuild{Namespace: b.Namespace, Name: b.Name}
		err = c.Get(ctx, client.ObjectKeyFromObject(b), b)
	}
	if err == nil && status.Phase != "" && !b.Finished() {
		patch := client.MergeFrom(b.DeepCopy())
		b.Status = status
		err = c.Status().Patch(ctx, b, patch)
	}
	if err != nil {
		return err
	}

	part := build.PartMeta(b)
	snap, err := kube.Find[paddockv1.SandboxSnapshot](ctx, c, part.Namespace, part.Name)
	if err != nil {
		return err
	}
	owned := []client.Object{&agentsv1.Sandbox{Namespace: part.Namespace, Name: part.Name}, &paddockv1.SandboxSnapshot{Namespace: part.Namespace, Name: part.Name}, &corev1.Secret{Namespace: part.Namespace, Name: part.Name}}
	if snap != nil && snap.Spec.Source != nil && snap.Spec.Source.Origin != nil {
		owned = append(owned, build.PullSecrets(part.Namespace, snap.Spec.Source.Origin.Blueprint.PodTemplate.Spec)...)
	}
	for _, obj := range owned {
		if err := build.Adopt(ctx, c, b, obj); err != nil {
			return err
		}
	}
	if err := retire(ctx, c, []string{commandsAnnotation, sessionAnnotation}, func(*extv1.SandboxTemplate) {}, ofBuild...); err != nil {
		return err
	}
	return c.Delete(ctx, stored)
}
