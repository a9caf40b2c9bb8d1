package e2b

import (
	"fmt"
	"net/url"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

func pausedSandbox(i int, started time.Time) agentsv1.Sandbox {
	return agentsv1.Sandbox{
		Name:        fmt.Sprint("box-", i),
		Annotations: map[string]string{paddockv1.E2BStartedAnnotation: started.Format(time.RFC3339Nano), paddockv1.E2BMetadataAnnotation: `{"user":"ada"}`},
		Spec:        agentsv1.SandboxSpec{OperatingMode: agentsv1.SandboxOperatingModeSuspended},
	}
}

func TestPagesShowEachSandboxOnceThoughOthersGo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var all []agentsv1.Sandbox
		unseen := map[string]bool{}
		for i, second := range rapid.SliceOfN(rapid.Int64Range(0, 5), 0, 20).Draw(t, "starts") {
			all = append(all, pausedSandbox(i, time.Unix(second, 0)))
			unseen[all[i].Name] = true
		}
		query := url.Values{"limit": {fmt.Sprint(rapid.IntRange(1, 5).Draw(t, "limit"))}, "order": {rapid.SampledFrom([]string{"asc", "desc"}).Draw(t, "order")}}
		for more := true; more; {
			p, err := readPaging(query)
			if err != nil {
				t.Fatal(err)
			}
			items, next := pageOfSandboxes(all, filter{}, p)
			for _, it := range items {
				if !unseen[it.SandboxID] {
					t.Fatalf("%s came twice", it.SandboxID)
				}
				delete(unseen, it.SandboxID)
			}
			if more = next != ""; more {
				query.Set("nextToken", next)
				gone := rapid.IntRange(0, len(all)-1).Draw(t, "gone")
				delete(unseen, all[gone].Name)
				all = slices.Delete(all, gone, gone+1)
			}
		}
		if len(unseen) > 0 {
			t.Fatalf("%v never came", unseen)
		}
	})
}

func BenchmarkPageOf5000(b *testing.B) {
	all := make([]agentsv1.Sandbox, 5000)
	for i := range all {
		all[i] = pausedSandbox(i, time.Unix(int64(i*7919%len(all)), 0).UTC())
	}
	for b.Loop() {
		pageOfSandboxes(all, filter{}, paging{size: defaultPageSize, sign: -1})
	}
}
