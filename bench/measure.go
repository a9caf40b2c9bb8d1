package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"paddock.dev/paddock/test/harness"
)

// settle lets the clean-up of one sample end before the next begins.
const settle = 150 * time.Millisecond

// bench collects the results of one suite.
type bench struct {
	*harness.Paddock
	rounds int
	rows   []row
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

// compare alternates the two trials, so that both meet the same machine. The first round warms up.
func (b *bench) compare(name string, rounds int, paddock trial, against string, baseline trial) error {
	r := row{name: name, against: against}
	for round := range rounds + 1 {
		for _, side := range []struct {
			trial
			*samples
		}{{paddock, &r.paddock}, {baseline, &r.baseline}} {
			if side.trial == nil {
				continue
			}
			time.Sleep(settle)
			took, err := side.trial()
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			if round > 0 {
				*side.samples = append(*side.samples, took)
			}
		}
	}
	b.rows = append(b.rows, r)
	return nil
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

func (b *bench) table() string {
	var out strings.Builder
	out.WriteString("| Milliseconds | Median | p99 | Against | Median | p99 | Ratio |\n|---|--:|--:|---|--:|--:|--:|\n")
	for _, r := range b.rows {
		ratio := ""
		if len(r.baseline) > 0 {
			ratio = fmt.Sprintf("%.2f", r.paddock.percentile(50).Seconds()/r.baseline.percentile(50).Seconds())
		}
		fmt.Fprintf(&out, "| %s | %s | %s | %s | %s |\n", r.name, r.paddock, r.against, r.baseline, ratio)
	}
	return out.String()
}
