package build

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"path"
	"strings"

	"connectrpc.com/connect"
	"k8s.io/apimachinery/pkg/labels"

	agentclient "paddock.dev/paddock/internal/agent/client"
	"paddock.dev/paddock/internal/agent/gen/agentv1"
)

//go:embed prepare.sh
var prepareScript string

const (
	defaultUser = "user"
	// maxEnvBytes bounds the variables that one build sets.
	maxEnvBytes = 128 << 10
)

func (j *job) apply(ctx context.Context, s step) error {
	if s.Type == "RUN" {
		return command{args: loginShell(s.Args[0]), user: s.arg(1), log: j.log}.run(ctx, j.agent)
	}
	env, err := j.environment(ctx)
	if err != nil {
		return err
	}
	args, err := expandAll(env, s.Args...)
	if err != nil {
		return err
	}
	expanded := step{Args: args}
	absolute := func(p string) string {
		if !path.IsAbs(p) {
			return env["PWD"] + "/" + p
		}
		return p
	}
	switch s.Type {
	case "COPY":
		return j.copy(ctx, s, absolute(expanded.arg(1)), cmp.Or(expanded.arg(2), j.session.User))
	case "ENV":
		err = j.setEnv(ctx, s, expanded)
	case "WORKDIR":
		j.session.WorkingDir = path.Clean(absolute(expanded.arg(0)))
		err = j.prepare(ctx, "directory", j.session.WorkingDir, env["USER"])
	case "USER":
		j.session.User = expanded.arg(0)
		err = j.prepare(ctx, "user", j.session.User)
	}
	if err != nil {
		return err
	}
	return j.setSession(ctx)
}

// provide gives the image what the SDK takes for granted.
func (j *job) provide(ctx context.Context) error {
	if err := j.prepare(ctx, "user", defaultUser); err != nil {
		return fmt.Errorf("adding user %q, for which the image needs %s, mkdir and chown: %w", defaultUser, bash, err)
	}
	if err := j.setSession(ctx); err != nil {
		return err
	}
	env, err := j.environment(ctx)
	if err != nil {
		return err
	}
	return j.prepare(ctx, "path", env["PATH"])
}

func (j *job) setEnv(ctx context.Context, written, expanded step) error {
	added := map[string]string{}
	for i := 0; i < len(written.Args); i += 2 {
		added[written.Args[i]] = expanded.Args[i+1]
	}
	j.session.Env = labels.Merge(j.session.Env, added)
	if len(encode(j.session)) > maxEnvBytes {
		return errEnvTooLarge
	}
	if value, ok := added["PATH"]; ok {
		return j.prepare(ctx, "path", value)
	}
	return nil
}

func (j *job) copy(ctx context.Context, s step, dest, owner string) error {
	archive, err := j.download(ctx, j.record, s.FilesHash)
	if err != nil {
		return err
	}
	defer archive.Close()
	if path.Base(dest) == "." {
		dest += "/"
	}
	return execute(ctx, j.agent, agentclient.Command{Args: []string{agentclient.Path, "copy", s.Args[0], dest, owner, s.arg(3)}, Stdin: archive})
}

// prepare calls a function of prepare.sh, which must find its tools whatever PATH a step has set.
func (j *job) prepare(ctx context.Context, args ...string) error {
	script := "PATH=/usr/sbin:/usr/bin:/sbin:/bin:$PATH\n" + prepareScript
	return execute(ctx, j.agent, agentclient.Command{Args: append([]string{bash, "-c", script, "prepare"}, args...)})
}

func (j *job) setSession(ctx context.Context) error {
	_, err := j.agent.Container.SetSession(ctx, connect.NewRequest(&agentv1.SetSessionRequest{
		User: j.session.User, WorkingDir: j.session.WorkingDir, Env: j.session.Env,
		Merge: true, // The variables of a parent template are in its snapshot.
	}))
	return err
}

// environment returns what the next command would get, the image's own variables included.
func (j *job) environment(ctx context.Context) (map[string]string, error) {
	const script = `for name in $(compgen -e); do printf '%s=%s\0' "$name" "${!name}"; done`
	var listing strings.Builder
	collect := func(chunk []byte) {
		if listing.Len() < 8*maxEnvBytes {
			listing.Write(chunk)
		}
	}
	if err := (command{args: []string{bash, "-c", script}, stdout: collect}).run(ctx, j.agent); err != nil {
		return nil, fmt.Errorf("reading the environment: %w", err)
	}
	env := map[string]string{}
	for entry := range strings.SplitSeq(listing.String(), "\x00") {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	return env, nil
}
