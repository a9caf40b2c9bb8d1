package soak

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/test/harness"
	"paddock.dev/paddock/test/soak/model"
)

func (u *user) write(ctx context.Context, sb *sandbox) error { return u.use(ctx, "write", sb) }
func (u *user) read(ctx context.Context, sb *sandbox) error  { return u.use(ctx, "read", sb) }

// hog returns as the hog starts, so that the next verb may find the sandbox at its limit.
func (u *user) hog(ctx context.Context, sb *sandbox) error { return u.use(ctx, "hog", sb) }

func (u *user) use(ctx context.Context, kind string, sb *sandbox) error {
	if outcome, err := u.send(ctx, kind, sb); outcome == model.Acknowledged || err != nil {
		return err
	}
	return u.settle(ctx, sb)
}

// send makes one request of the ledger, and checks the answer.
func (u *user) send(ctx context.Context, kind string, sb *sandbox) (model.Outcome, error) {
	method := map[string]string{"read": http.MethodGet, "write": http.MethodPost, "hog": http.MethodPut}[kind]
	u.requests++
	var contents model.Contents
	outcome, err := u.attempt(ctx, kind, sb.name, func(ctx context.Context) (err error) {
		contents, err = u.server.ask(ctx, method, sb.name, u.requests)
		return err
	})
	if kind == "write" {
		sb.Wrote(u.requests, outcome)
	}
	if outcome == model.Acknowledged {
		err = u.saw(sb, contents)
	}
	return outcome, err
}

// amidWrites carries out a verb while up to two writes race with it. It returns the state that the verb
// may have captured.
func (u *user) amidWrites(ctx context.Context, kind string, sb *sandbox, request func(context.Context) error) (outcome model.Outcome, moment model.State, err error) {
	moment = sb.Clone()
	// Drawn at once, so that the seed's later choices do not depend on how long the verb takes.
	gaps := []float64{u.random.Float64(), u.random.Float64()}[:u.random.IntN(3)]
	underWay, done := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer done()
		outcome, err = u.attempt(ctx, kind, sb.name, request)
	}()
	var writeErr error
	for _, gap := range gaps {
		if !sb.Is(model.Running) || !sleep(underWay, time.Duration(gap*float64(u.tally.usual(kind))/float64(len(gaps)))) || u.tally.verbsLead() < clients {
			break
		}
		var written model.Outcome
		written, writeErr = u.send(ctx, "write", sb)
		if moment.Overlapped(u.requests); written != model.Acknowledged || writeErr != nil {
			break
		}
	}
	<-underWay.Done()
	return outcome, moment, errors.Join(err, writeErr)
}

func (u *user) create(ctx context.Context, _ *sandbox) error {
	_, err := u.start(ctx, "create", model.State{}, paddock.CreateOptions{Command: ledgerCommand(), Resources: ledgerLimits()})
	return err
}

// restore starts a sandbox from the snapshot, which is deleted once that has worked.
func (u *user) restore(ctx context.Context, _ *sandbox) error {
	saved := &paddockv1.SandboxSnapshot{Namespace: namespace, Name: u.saved.name}
	sb, err := u.start(ctx, "restore", u.saved.state, paddock.CreateOptions{Snapshot: saved.Name})
	for err == nil && sb.Is(model.Paused) {
		err = u.resume(ctx, sb)
	}
	if err != nil {
		return err
	}
	if sb.Is(model.Gone) {
		return u.awaitSnapshot(ctx, saved.Name, model.Acknowledged, u.saved.state)
	}
	u.saved = nil
	return u.remove(ctx, saved)
}

func (u *user) start(ctx context.Context, kind string, state model.State, opts paddock.CreateOptions) (*sandbox, error) {
	sb := &sandbox{Sandbox: model.NewSandbox(state), name: u.newName("s")}
	u.records.note(sb.name, "starts from snapshot %q", opts.Snapshot)
	outcome, err := u.attempt(ctx, kind, sb.name, func(ctx context.Context) error {
		_, err := u.server.verbs.Create(ctx, key(sb.name), opts)
		return err
	})
	if err != nil {
		return nil, err
	}
	if opts.Snapshot != "" && outcome == model.Lost {
		sb.Asked(model.Paused, model.Lost) // Its restore may fail, with nobody there to delete it.
	}
	return sb, u.adopt(ctx, sb, outcome)
}

// adopt takes on a sandbox that was asked for, if it exists.
func (u *user) adopt(ctx context.Context, sb *sandbox, outcome model.Outcome) error {
	u.sandboxes = append(u.sandboxes, sb)
	sb.Asked(model.Running, outcome)
	return u.settle(ctx, sb)
}

func (u *user) claim(ctx context.Context, _ *sandbox) error {
	request := paddock.NewClaim(key(poolName))
	request.Name = u.newName("c")
	var given string
	outcome, err := u.attempt(ctx, "claim", request.Name, func(ctx context.Context) error {
		claim, err := u.server.verbs.Claim(ctx, request)
		if err == nil {
			given = claim.Status.SandboxStatus.Name
		}
		return err
	})
	if err == nil && outcome != model.Acknowledged {
		given, err = u.awaitClaim(ctx, request.Name)
	}
	if err != nil || given == "" {
		return err
	}
	if err := u.records.claimed(given, request.Name); err != nil {
		return err
	}
	return u.adopt(ctx, &sandbox{Sandbox: model.NewSandbox(model.State{}), name: given, claim: request.Name}, model.Acknowledged)
}

func (u *user) pause(ctx context.Context, sb *sandbox) error {
	return u.change(ctx, "pause", sb, model.Paused, func(ctx context.Context) error { return u.server.post(ctx, sb.name, "pause", "") })
}

func (u *user) resume(ctx context.Context, sb *sandbox) error {
	return u.change(ctx, "resume", sb, model.Running, func(ctx context.Context) error { return u.server.post(ctx, sb.name, "resume", "") })
}

func (u *user) move(ctx context.Context, sb *sandbox) error {
	from := u.host.kernels()[sb.name]
	to := u.nodes[slices.IndexFunc(u.nodes, func(n *harness.Node) bool { return len(from) == 0 || n != from[0].node })]
	var moveErr error
	err := u.change(ctx, "move", sb, model.Running, func(ctx context.Context) error {
		_, moveErr = u.server.verbs.Move(ctx, key(sb.name), paddock.MoveOptions{To: to.Name})
		return moveErr
	})
	if err != nil || outcomeOf(moveErr) == model.Lost {
		return err
	}
	if now := u.host.kernels()[sb.name]; len(now) != 1 || (now[0].node == to) != (moveErr == nil) {
		return violated(sb.name, fmt.Errorf("after a move to %s that was %s, its kernels are %v", to.Name, outcomeOf(moveErr), now))
	}
	return nil
}

func (u *user) delete(ctx context.Context, sb *sandbox) error {
	return u.change(ctx, "delete", sb, model.Gone, func(ctx context.Context) error { return u.server.verbs.Delete(ctx, key(sb.name)) })
}

// change carries out a verb that should leave a sandbox in a phase.
func (u *user) change(ctx context.Context, kind string, sb *sandbox, phase model.Phase, request func(context.Context) error) error {
	outcome, _, err := u.amidWrites(ctx, kind, sb, request)
	if err != nil {
		return err
	}
	if sb.Asked(phase, outcome); outcome == model.Acknowledged {
		// The host has to agree at once.
		if err := violated(sb.name, sb.SawKernels(len(u.host.kernels()[sb.name]))); err != nil {
			return err
		}
	}
	return u.settle(ctx, sb)
}

func (u *user) snapshot(ctx context.Context, sb *sandbox) error {
	name := u.newName("snapshot")
	outcome, moment, err := u.amidWrites(ctx, "snapshot", sb, func(ctx context.Context) error {
		return u.server.post(ctx, sb.name, "snapshot", fmt.Sprintf(`{"name": %q}`, name))
	})
	if err != nil {
		return err
	}
	u.records.note(sb.name, "that was %s", name)
	if err := u.awaitSnapshot(ctx, name, outcome, moment); err != nil {
		return blame(sb.name, err)
	}
	return u.settle(ctx, sb)
}

func (u *user) fork(ctx context.Context, sb *sandbox) error {
	count := 1 + u.random.IntN(2)
	outcome, moment, err := u.amidWrites(ctx, "fork", sb, func(ctx context.Context) error {
		return u.server.post(ctx, sb.name, "fork", fmt.Sprintf(`{"count": %d, "ttlSeconds": 86400}`, count))
	})
	if err != nil {
		return err
	}
	children, err := u.awaitFork(ctx, sb.name, outcome, count)
	if err != nil {
		return err
	}
	for _, name := range children {
		u.records.note(name, "is a child of %s", sb.name)
		if err := u.adopt(ctx, &sandbox{Sandbox: model.NewSandbox(moment), name: name}, model.Acknowledged); err != nil {
			return err
		}
	}
	return u.settle(ctx, sb)
}

// remove deletes an object, however many tries that takes.
func (u *user) remove(ctx context.Context, obj client.Object) error {
	return eventually(ctx, poll, func(ctx context.Context) error { return client.IgnoreNotFound(u.server.Delete(ctx, obj)) })
}
