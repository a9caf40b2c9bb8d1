package client

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

func TestExtendingALease(t *testing.T) {
	now := time.Now().Truncate(time.Second)
	type given func(*agentsv1.Sandbox)
	leased := func(sb *agentsv1.Sandbox) { Lease{Duration: time.Hour}.Apply(sb) }
	paused := func(sb *agentsv1.Sandbox) { sb.Spec.OperatingMode = agentsv1.SandboxOperatingModeSuspended }
	fixed := func(left time.Duration) given {
		return func(sb *agentsv1.Sandbox) { sb.Spec.Lifecycle = agentsv1.DeleteAt(now.Add(left)) }
	}
	started := func(left time.Duration) given {
		return func(sb *agentsv1.Sandbox) {
			sb.Status.Expiry = &agentsv1.Expiry{Time: &metav1.Time{Time: now.Add(left)}, Lease: &metav1.Duration{Duration: time.Hour}, LeaseStarted: true}
		}
	}
	use := func(busy time.Duration) Edit {
		return func(sb *agentsv1.Sandbox) error {
			renew(sb, now, busy)
			return nil
		}
	}
	for name, tc := range map[string]struct {
		given []given
		edit  Edit
		// want is the time until shutdownTime, the lease and the next lease.
		want string
	}{
		"use: a fixed end":        {[]given{fixed(time.Minute)}, use(0), "1m0s//"},
		"use: paused":             {[]given{leased, paused}, use(0), "/1h0m0s/"},
		"use: enough left":        {[]given{leased, started(time.Hour)}, use(0), "/1h0m0s/"},
		"use: too little":         {[]given{leased, started(59 * time.Minute)}, use(0), "1h6m0s/1h0m0s/"},
		"use: a long command":     {[]given{leased, started(time.Hour)}, use(time.Hour), "2h6m0s/1h0m0s/"},
		"use: never shorter":      {[]given{leased, fixed(5 * time.Hour)}, use(0), "5h0m0s/1h0m0s/"},
		"use: while it resumes":   {[]given{leased}, use(time.Hour), "/1h0m0s/2h6m0s"},
		"keep for: no end":        {nil, KeepFor(time.Hour), "//"},
		"keep for: a fixed end":   {[]given{fixed(time.Minute), paused}, KeepFor(time.Hour), "1h0m0s//"},
		"keep for: never shorter": {[]given{leased, started(time.Hour)}, KeepFor(time.Minute), "/1h0m0s/"},
		"keep for: running":       {[]given{leased, started(time.Hour)}, KeepFor(8 * time.Hour), "8h0m0s/8h0m0s/"},
		"keep for: paused":        {[]given{leased, paused}, KeepFor(8 * time.Hour), "/8h0m0s/"},
		"keep":                    {[]given{leased, fixed(time.Minute)}, keepForever, "//"},
	} {
		sb := &agentsv1.Sandbox{}
		for _, g := range tc.given {
			g(sb)
		}
		err := tc.edit(sb)
		var left string
		if end := sb.Spec.ShutdownTime; end != nil {
			left = end.Sub(now).Round(time.Minute).String()
		}
		if got := left + "/" + sb.Annotations[paddockv1.LeaseAnnotation] + "/" + sb.Annotations[paddockv1.NextLeaseAnnotation]; got != tc.want || err != nil {
			t.Errorf("%s: got %s and %v, want %s", name, got, err, tc.want)
		}
	}
}
