package pods

import (
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestNextAttempt(t *testing.T) {
	both := []option{{"new", true, true}, {"old", true, true}}
	for name, test := range map[string]struct {
		options []option
		failed  map[attempt]outcome
		want    attempt
	}{
		"no checkpoint":         {},
		"the newest, whole":     {both, nil, attempt{"new", false}},
		"files after damage":    {both, map[attempt]outcome{{"new", false}: damaged}, attempt{"new", true}},
		"files after a death":   {both, map[attempt]outcome{{"new", false}: died}, attempt{"new", true}},
		"then an older one":     {both, map[attempt]outcome{{"new", false}: died, {"new", true}: died}, attempt{"old", false}},
		"memory is out of date": {[]option{{"new", false, true}}, nil, attempt{"new", true}},
		"one that is of no use": {[]option{{"new", false, false}, {"old", true, false}}, nil, attempt{"old", false}},
		"everything was tried":  {both[:1], map[attempt]outcome{{"new", false}: died, {"new", true}: damaged}, attempt{}},
	} {
		if got, ok := nextAttempt(test.options, test.failed); got != test.want || ok != (test.want != attempt{}) {
			t.Errorf("%s: got %v and %v, want %v", name, got, ok, test.want)
		}
	}
}

func TestRecoveryNeverLoops(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		options := make([]option, random.IntN(40))
		for i := range options {
			options[i] = option{strconv.Itoa(i), random.IntN(4) > 0, random.IntN(4) > 0}
		}
		var r recovery
		tries := 0
		for next, ok := nextAttempt(options, r.failed); ok; next, ok = nextAttempt(options, r.failed) {
			if tries++; r.failed[next] != untried || tries > maxDeaths {
				t.Fatalf("seed %d: try %d is of %v, after %v", seed, tries, next, r.failed)
			}
			if r.fail(next, died); random.IntN(2) == 0 { // It lasted until a checkpoint of its own.
				options = append([]option{{"later" + strconv.Itoa(tries), true, true}}, options...)
			}
		}
	}
}
