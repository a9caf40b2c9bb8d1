package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/discovery"

	paddock "paddock.dev/paddock/client"
)

var (
	simulatedNodes     = flag.Int("nodes", 100, "simulated nodes in the scale suite")
	simulatedSandboxes = flag.Int("sandboxes", 10_000, "sandboxes in the scale suite")
)

const (
	// callers is how many sandboxes are being created or deleted at a time.
	callers = 64
	// realSandboxes are made on the real node, to show what the simulated ones leave out.
	realSandboxes = 10
)

// scaleSuite drives the real control plane and server with nodes that run nothing.
func scaleSuite(ctx context.Context, b *bench) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	admin, err := b.DirectConfig()
	if err != nil {
		return err
	}
	metrics, err := discovery.NewDiscoveryClientForConfig(admin)
	if err != nil {
		return err
	}
	s := scale{b, paddock.New(b.Client), metrics}
	if err := s.measure(ctx, "one real node", realSandboxes); err != nil {
		return err
	}
	own, err := b.OwnNode()
	if err = errors.Join(err, b.Cordon(own, true)); err != nil {
		return err
	}
	if err := times(callers, *simulatedNodes, func(i int) error { return startSimNode(ctx, admin, i, fail) }); err != nil {
		return err
	}
	err = s.measure(ctx, fmt.Sprint(*simulatedNodes, " simulated nodes"), *simulatedSandboxes)
	return errors.Join(err, context.Cause(ctx))
}

type scale struct {
	*bench
	verbs   *paddock.Client
	metrics discovery.DiscoveryInterface
}

func (s scale) measure(ctx context.Context, where string, count int) error {
	name := func(i int) string { return fmt.Sprint("s", i) }
	err := s.phase(ctx, fmt.Sprintf("Create %d on %s", count, where), count, func(i int) error {
		_, err := s.verbs.Create(ctx, key(name(i)), paddock.CreateOptions{})
		return err
	})
	if err != nil {
		return err
	}
	return s.phase(ctx, fmt.Sprintf("Delete %d on %s", count, where), count, func(i int) error { return s.verbs.Delete(ctx, key(name(i))) })
}

// phase does something to each sandbox, and reports the rate and the writes that one cost.
func (s scale) phase(ctx context.Context, name string, count int, do func(i int) error) error {
	time.Sleep(rest)
	before, err := s.writes(ctx)
	if err != nil {
		return err
	}
	latencies := make(samples, count)
	took, err := timed(func() error {
		return times(callers, count, func(i int) (err error) {
			latencies[i], err = timed(func() error { return do(i) })
			return err
		})
	})
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	time.Sleep(rest)
	after, err := s.writes(ctx)
	var total float64
	var kinds []string
	for _, kind := range slices.Sorted(maps.Keys(after)) {
		each := (after[kind] - before[kind]) / float64(count)
		if total += each; each >= 0.05 {
			kinds = append(kinds, fmt.Sprintf("%.1f %s", each, kind))
		}
	}
	s.rows = append(s.rows, row{name: name, paddock: latencies})
	s.note("%s: %.0f sandboxes a second, and %.1f writes each (%s).", name, float64(count)/took.Seconds(), total, strings.Join(kinds, ", "))
	return err
}

var requestCount = regexp.MustCompile(
	`(?m)^apiserver_request_total\{.*dry_run="".*[,{]resource="(\w+)".*subresource="(\w*)".*verb="(POST|PUT|PATCH|APPLY|DELETE)".*\} (\S+)$`)

// writes counts the API server's requests to write, refused ones too, by verb and resource. Leases
// are left out, since they depend on time and the number of nodes, and so are reviews, which store nothing.
func (s scale) writes(ctx context.Context) (map[string]float64, error) {
	text, err := s.metrics.RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the API server's metrics: %w", err)
	}
	counts := map[string]float64{}
	for _, m := range requestCount.FindAllStringSubmatch(string(text), -1) {
		resource, subresource, verb := m[1], m[2], m[3]
		count, err := strconv.ParseFloat(m[4], 64)
		if err != nil {
			return nil, err
		}
		if resource != "leases" && !strings.HasSuffix(resource, "reviews") {
			counts[verb+" "+strings.TrimSuffix(resource+"/"+subresource, "/")] += count
		}
	}
	return counts, nil
}
