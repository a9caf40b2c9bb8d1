package build

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	agentclient "paddock.dev/paddock/internal/agent/client"
	"paddock.dev/paddock/internal/confinement"
)

const (
	buildLimit = time.Hour
	// A running build saves new log entries this often, and otherwise just shows that it lives.
	logInterval       = 500 * time.Millisecond
	heartbeatInterval = 5 * time.Second
	// finishLimit bounds a build's last writes, which go ahead even if the server is stopping.
	finishLimit = 10 * time.Second
)

// job is a build that this server runs.
type job struct {
	*Service
	// record is the build as it began, and is never saved.
	record *record
	log    *buildLog

	sandbox  *agentsv1.Sandbox
	agent    *agentclient.Client
	session  Session
	commands commands
}

// run carries out a build and stores its outcome. If it cannot, a sweep will give the build up.
func (s *Service) run(ctx context.Context, rec *record, how recipe) {
	j := &job{Service: s, record: &record{state: rec.state, meta: *rec.meta.DeepCopy()}, log: &buildLog{}}
	ctx, stop := context.WithCancelCause(ctx)
	// Not a deadline, which the agent would also hold the start command to.
	defer time.AfterFunc(buildLimit, func() { stop(fmt.Errorf("the build took more than %v", buildLimit)) }).Stop()
	var saving sync.WaitGroup
	saving.Go(func() { stop(s.keepSaving(ctx, rec, j.log)) })

	stage, err := j.build(ctx, how)
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
	}
	stop(nil)
	saving.Wait()

	if rec.Phase = ready; err != nil {
		rec.Phase, rec.Reason = failed, &reason{Message: fmt.Sprintf("%.4000v", err.Error()), Step: stage}
		j.log.say("error", "%s", rec.Reason.Message)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), finishLimit)
	defer cancel()
	report(ctx, rec.save(ctx, s.kube, j.log.String()))
	s.sweep(ctx, rec.namespace())
}

// keepSaving returns when ctx ends, or with an error once the record is no longer this server's.
func (s *Service) keepSaving(ctx context.Context, rec *record, log *buildLog) error {
	for saved := 0; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(logInterval):
		}
		text := log.String()
		switch {
		case len(text) > saved:
		case time.Since(rec.Updated) > heartbeatInterval:
			text = ""
		default:
			continue
		}
		// A write that was cut short might count, and make the last one conflict.
		writing, cancel := context.WithTimeout(context.WithoutCancel(ctx), silenceLimit)
		err := rec.save(writing, s.kube, text)
		cancel()
		if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			return err
		} else if err == nil {
			saved = max(saved, len(text))
		}
	}
}

// build returns the stage that it failed in, by the SDK's name for it.
func (j *job) build(ctx context.Context, how recipe) (stage string, err error) {
	j.log.say("info", "FROM %.200s", cmp.Or(how.FromImage, how.FromTemplate))
	if err := j.boot(ctx, how); err != nil {
		return "base", err
	}
	for i, s := range how.Steps {
		title := fmt.Sprintf("[%d/%d] %s %.200s", i+1, len(how.Steps), s.Type, s.summary())
		j.log.say("info", "%s", title)
		if err := j.apply(ctx, s); err != nil {
			return strconv.Itoa(i + 1), fmt.Errorf("%s failed: %w", title, err)
		}
	}
	if err := j.startServer(ctx); err != nil {
		return "finalize", err
	}
	return "finalize", j.capture(ctx)
}

// summary describes a step's arguments, without the values of variables.
func (s step) summary() string {
	switch s.Type {
	case "COPY":
		return s.Args[0] + " " + s.Args[1]
	case "ENV":
		var names []string
		for pair := range slices.Chunk(s.Args, 2) {
			names = append(names, pair[0])
		}
		return strings.Join(names, " ")
	}
	return s.Args[0]
}

// capture snapshots the sandbox, and points the build's tags at the snapshot.
func (j *job) capture(ctx context.Context) error {
	built := &extv1.SandboxTemplate{ObjectMeta: j.record.part()}
	j.log.say("info", "Taking the snapshot")
	if _, err := paddock.New(j.kube).Snapshot(ctx, client.ObjectKeyFromObject(j.sandbox), paddock.SnapshotOptions{Name: built.Name}); err != nil {
		return err
	}
	snap := &paddockv1.SandboxSnapshot{ObjectMeta: j.record.part()}
	if err := j.adopt(ctx, snap, types.MergePatchType); err != nil {
		return err
	}
	session := Session{User: j.session.User, WorkingDir: j.session.WorkingDir}
	built.Annotations = map[string]string{SessionAnnotation: encode(session), commandsAnnotation: encode(j.commands)}
	// Each sandbox's network rules are given when it is created.
	built.Spec.NetworkPolicyManagement = extv1.NetworkPolicyManagementUnmanaged
	built.Spec.PodTemplate.Spec = j.sandbox.Spec.PodTemplate.Spec
	built.Spec.PodTemplate.ObjectMeta.Annotations = map[string]string{paddockv1.SnapshotAnnotation: built.Name}
	if err := j.publish(ctx, built, confinement.SourceOf(snap), j.record.Tags); err != nil {
		return err
	}
	j.log.say("info", "Built %s, with tags %s", j.record.template(), strings.Join(j.record.Tags, ", "))
	return nil
}

// adopt makes the build an object's owner. A strategic patch keeps the owners that it has.
func (j *job) adopt(ctx context.Context, obj client.Object, how types.PatchType) error {
	patch := encode(map[string]any{"metadata": map[string]any{"ownerReferences": j.record.ownedPart().OwnerReferences}})
	return j.kube.Patch(ctx, obj, client.RawPatch(how, []byte(patch)))
}
