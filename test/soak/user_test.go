package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"paddock.dev/paddock/test/soak/model"
)

// population is how many sandboxes a client has before it stops making more. A fork may add one.
const population = 3

// user is one client. It alone touches its sandboxes, so it knows what each should hold.
type user struct {
	*run
	number    int
	random    *rand.Rand
	sandboxes []*sandbox
	// saved is its one snapshot, or nil.
	saved *snapshot
	// names and requests count what it has given out.
	names, requests int
}

// sandbox is a real one, and what is expected of it.
type sandbox struct {
	*model.Sandbox
	name string
	// claim owns it, unless it is "".
	claim string
}

type snapshot struct {
	name  string
	state model.State
}

// choice is an operation, with its share of those that are possible.
type choice struct {
	kind     string
	weight   int
	possible bool
	do       func(context.Context, *sandbox) error
}

// choices lists what can be done next, to sb if it is not nil.
func (u *user) choices(sb *sandbox) []choice {
	room := len(u.sandboxes) < population
	running, paused := sb != nil && sb.Is(model.Running), sb != nil && sb.Is(model.Paused)
	// The writes that race with verbs come first, so the other operations leave them a margin.
	spare := u.tally.verbsLead() > 2*clients
	return []choice{
		{"write", 12, running && spare, u.write},
		{"read", 2, running && spare, u.read},
		{"hog", 5, running && spare, u.hog},
		{"claim", 6, room && spare, u.claim},
		{"create", 3, room, u.create},
		{"restore", 6, room && u.saved != nil, u.restore},
		{"fork", 4, room && sb != nil, u.fork},
		{"snapshot", 3, sb != nil && u.saved == nil, u.snapshot},
		{"pause", 9, running, u.pause},
		{"resume", 25, paused, u.resume},
		{"move", 5, running, u.move},
		{"delete", 4, sb != nil && len(u.sandboxes) > 1, u.delete},
	}
}

func (u *user) work(ctx context.Context) error {
	for !u.enough.Load() || slices.ContainsFunc(u.choices(nil), u.tally.untried) {
		if err := u.tally.awaitTurn(ctx); err != nil {
			return err
		}
		var sb *sandbox
		if len(u.sandboxes) > 0 {
			sb = u.sandboxes[u.random.IntN(len(u.sandboxes))]
		}
		if err := u.pick(u.choices(sb)).do(ctx, sb); err != nil {
			return err
		}
	}
	return u.finish(ctx)
}

func (u *user) pick(choices []choice) choice {
	var deck []choice
	for _, c := range choices {
		if u.tally.untried(c) { // Or a short run would spend most of its time waiting for the rarest.
			c.weight = max(c.weight, 15)
		}
		if c.possible {
			deck = append(deck, slices.Repeat([]choice{c}, c.weight)...)
		}
	}
	return deck[u.random.IntN(len(deck))]
}

// finish looks into everything that was saved, and deletes it.
func (u *user) finish(ctx context.Context) (err error) {
	for err == nil {
		switch {
		case u.saved != nil:
			err = u.restore(ctx, nil)
		case len(u.sandboxes) == 0:
			return nil
		case u.sandboxes[0].Is(model.Paused):
			err = u.resume(ctx, u.sandboxes[0])
		default:
			err = u.delete(ctx, u.sandboxes[0])
		}
	}
	return err
}

func (u *user) newName(prefix string) string {
	u.names++
	return fmt.Sprintf("%s%d-%d", prefix, u.number, u.names)
}

// attempt makes one request about a sandbox, and records its outcome.
func (u *user) attempt(ctx context.Context, kind, name string, request func(context.Context) error) (model.Outcome, error) {
	bounded, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	u.records.note(name, "%s begins", kind)
	end := u.tally.begin(kind)
	err := request(bounded)
	if bounded.Err() != nil {
		return model.Lost, blame(name, fmt.Errorf("%s is stuck: %w", kind, err))
	}
	outcome := outcomeOf(err)
	end(outcome)
	u.records.note(name, "%s is %s (%v)", kind, outcome, err)
	if u.tally.hopeless(kind) {
		return outcome, blame(name, fmt.Errorf("%s keeps failing: %w", kind, err))
	}
	if outcome == model.Refused && kind != "write" {
		fmt.Printf("%s %v\n", clock(), err)
	}
	return outcome, nil
}
