package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"paddock.dev/paddock/test/harness"
)

const (
	// settle lets the clean-up of one sample end before the next begins.
	settle = 150 * time.Millisecond
	// rest lets the events and late writes of a larger step pass.
	rest = 4 * time.Second
)

// bench collects the results of one suite.
type bench struct {
	*harness.Paddock
	rounds int
	rows   []row
	notes  []string
}

// row compares Paddock with a baseline, if it has one.
type row struct {
	name, against     string
	paddock, baseline samples
}

type samples []time.Duration

// trial does some work once, and returns how long the part that counts took.
type trial func() (time.Duration, error)

func timed(work func() error) (time.Duration, error) {
	start := time.Now()
	err := work()
	return time.Since(start), err
}

// compare adds a row. baseline may be nil.
func (b *bench) compare(name string, rounds int, paddock trial, against string, baseline trial) error {
	taken, err := alternate(rounds, paddock, baseline)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	b.rows = append(b.rows, row{name, against, taken[0], taken[1]})
	return nil
}

func sample(rounds int, t trial) (samples, error) {
	taken, err := alternate(rounds, t)
	return taken[0], err
}

// alternate interleaves trials, so that all run under the same conditions. The first round warms up.
func alternate(rounds int, trials ...trial) ([]samples, error) {
	taken := make([]samples, len(trials))
	for round := range max(rounds, 1) + 1 {
		for i, t := range trials {
			if t == nil {
				continue
			}
			time.Sleep(settle)
			took, err := t()
			if err != nil {
				return taken, err
			}
			if round > 0 {
				taken[i] = append(taken[i], took)
			}
		}
	}
	return taken, nil
}

// percentile is by nearest rank, so with fewer than 100 samples the 99th is the slowest.
func (s samples) percentile(p float64) time.Duration {
	return slices.Sorted(slices.Values(s))[int(math.Ceil(p/100*float64(len(s))))-1]
}

func (s samples) String() string {
	if len(s) == 0 {
		return " | "
	}
	return fmt.Sprintf("%.1f | %.1f", s.percentile(50).Seconds()*1000, s.percentile(99).Seconds()*1000)
}

// note reports something other than a time.
func (b *bench) note(format string, args ...any) {
	b.notes = append(b.notes, fmt.Sprintf(format, args...))
}

func (b *bench) report() string {
	var out strings.Builder
	out.WriteString("| Milliseconds | Median | p99 | Against | Median | p99 | Ratio |\n|---|--:|--:|---|--:|--:|--:|\n")
	for _, r := range b.rows {
		ratio := ""
		if len(r.baseline) > 0 {
			ratio = fmt.Sprintf("%.2f", r.paddock.percentile(50).Seconds()/r.baseline.percentile(50).Seconds())
		}
		fmt.Fprintf(&out, "| %s | %s | %s | %s | %s |\n", r.name, r.paddock, r.against, r.baseline, ratio)
	}
	if len(b.notes) > 0 {
		fmt.Fprintf(&out, "\n%s\n", strings.Join(b.notes, " "))
	}
	return out.String()
}
