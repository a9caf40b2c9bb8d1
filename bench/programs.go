package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/node/runtime/gvisor"
)

// program is two scripts: one sets it up, and the other has it do some work. One that needs no setting
// up is a workload of workSuite's.
type program struct{ name, start, work string }

const (
	inBackground = ` >/dev/null 2>&1 </dev/null & until curl -s localhost:8000; do sleep 0.2; done`
	asPostgres   = `setpriv --reuid=user --regid=user --clear-groups env PATH=/usr/lib/postgresql/15/bin:/usr/bin PGHOST=/tmp PGUSER=user PGDATABASE=postgres PGDATA=/tmp/db sh -ec `
)

var programs = []program{
	{"Python, 2 million objects", `setsid python3 -c '
import gc, http.server, random, socketserver
rows = [{"id": i, "name": str(i), "tags": [i]} for i in range(1_000_000)]
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        for row in random.choices(rows, k=1000):
            row["id"] += 1
        gc.collect()
        self.send_response_only(204)
        self.end_headers()
socketserver.TCPServer(("", 8000), Handler).serve_forever()'` + inBackground, `curl -sf localhost:8000`},

	{"Node, 4 million objects", `setsid node --expose-gc -e '
const rows = Array.from({ length: 2e6 }, (_, id) => ({ id, name: String(id), tags: [id] }))
require("http").createServer((_, response) => {
  for (let i = 0; i < 1000; i++) rows[Math.floor(Math.random() * rows.length)].id++
  gc()
  response.end()
}).listen(8000)'` + inBackground, `curl -sf localhost:8000`},

	{"PostgreSQL, 2,000 transactions", asPostgres + `'initdb --no-sync; pg_ctl start -l /tmp/db.log -o -k/tmp; pgbench -qi -s20; psql -c checkpoint'`,
		asPostgres + `'pgbench -n -t2000'`},

	{"node_modules, 100,000 files", `mkdir /srv/node_modules; cd /srv/node_modules; python3 -c '
import os, random
for i in range(100_000):
    os.makedirs(f"{i // 100}/{i // 10 % 10}", exist_ok=True)
    with open(f"{i // 100}/{i // 10 % 10}/{i}.js", "w") as file:
        file.write(os.urandom(int(random.expovariate(1 / 2000))).hex())'`,
		`cd /srv/node_modules; cp -r 7 $(mktemp -d -p .); find . -name '*7.js' -exec cat {} + | cksum`},

	{"CPython's tests of JSON and dictionaries", `python3 -m test test_json test_dict`, `python3 -m test test_json test_dict`},
	{workloads[3][0], "", workloads[3][1]},
}

// programsSuite measures programs that layers were not designed around. The baseline of a snapshot is
// Paddock on stock gVisor, and that of work is the source before any capture.
func programsSuite(ctx context.Context, b *bench) error {
	dir, err := os.MkdirTemp("", "paddock-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	both, err := b.addBothBuilds()
	if err != nil {
		return err
	}
	for _, p := range programs {
		err := both.create(func(sandbox string) error {
			if p.start == "" {
				return b.createWorkSandbox(ctx, sandbox, filepath.Join(dir, "go"))
			}
			if _, err := b.program(ctx, "paddock", "create", sandbox)(); err != nil {
				return err
			}
			if err := b.InstallWorkloads(ctx, sandbox); err != nil {
				return err
			}
			_, err := b.inside(ctx, sandbox, p.start)()
			return err
		})
		if err == nil {
			err = b.measureProgram(ctx, p)
		}
		if _, rmErr := b.program(ctx, "paddock", "rm", "stock", "patched")(); err != nil || rmErr != nil {
			return fmt.Errorf("%s: %w", p.name, errors.Join(err, rmErr))
		}
	}
	return nil
}

func (b *bench) measureProgram(ctx context.Context, p program) error {
	verbs, rounds := paddock.New(b.Client), max(b.rounds/7, 1)
	before, err := sample(rounds, b.inside(ctx, "patched", p.work))
	if err != nil {
		return err
	}

	layers, addedBytes := paddockv1.LayerCounts{}, map[string]int64{}
	snapshot := func(sandbox string) trial {
		return func() (time.Duration, error) {
			if _, err := b.inside(ctx, sandbox, p.work)(); err != nil {
				return 0, err
			}
			syscall.Sync()
			start := time.Now()
			snap, err := verbs.Snapshot(ctx, key(sandbox), paddock.SnapshotOptions{})
			if err != nil {
				return 0, err
			}
			addedBytes[sandbox] = layers.Add(snap)
			return time.Since(start), verbs.DeleteSnapshot(ctx, key(snap.Name))
		}
	}
	if err := b.compare(p.name+": snapshot after its work", rounds, snapshot("patched"), "stock gVisor", snapshot("stock")); err != nil {
		return err
	}

	var forkBytes int64
	after, err := sample(rounds, func() (time.Duration, error) {
		children, err := verbs.Fork(ctx, key("patched"), paddock.ForkOptions{Count: 1})
		if err != nil {
			return 0, err
		}
		child, err := verbs.Get(ctx, key(children[0].SandboxID))
		if err != nil {
			return 0, err
		}
		time.Sleep(settle)
		took, err := b.inside(ctx, child.Name, p.work)()
		var costErr error
		forkBytes, _, costErr = gvisor.CostOf(string(child.Status.PodUID))
		return took, errors.Join(err, costErr, verbs.Delete(ctx, key(child.Name)))
	})
	b.rows = append(b.rows, row{p.name + ": first run in a fork", "never captured", after, before})
	b.note("%s: that snapshot takes %d MiB of disk against %d, and that fork %d MiB of memory.",
		p.name, addedBytes["patched"]/mebibyte, addedBytes["stock"]/mebibyte, forkBytes/mebibyte)
	return err
}
