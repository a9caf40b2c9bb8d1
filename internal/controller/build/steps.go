package build

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"strings"
	"sync"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/labels"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	agentclient "paddock.dev/paddock/internal/agent/client"
	"paddock.dev/paddock/internal/kube"
)

//go:embed prepare.sh
var prepareScript string

const (
	bash        = "/bin/bash"
	defaultUser = "user"
	// maxEnvBytes bounds the variables that one build sets.
	maxEnvBytes = 128 << 10
)

// describe returns a step as a Dockerfile would have it, but without the values of variables.
func describe(step paddockv1.BuildStep) string {
	switch {
	case step.Run != nil:
		return "RUN " + step.Run.Command
	case step.Copy != nil:
		return "COPY " + step.Copy.Source + " " + step.Copy.Destination
	case step.Workdir != "":
		return "WORKDIR " + step.Workdir
	case step.User != "":
		return "USER " + step.User
	}
	words := []string{"ENV"}
	for _, v := range step.Env {
		words = append(words, v.Name)
	}
	return strings.Join(words, " ")
}

func (j *job) runStep(ctx context.Context, step paddockv1.BuildStep) error {
	if step.Run != nil {
		return j.shell(ctx, step.Run.Command, agentclient.Session{User: step.Run.User}, j.log.output)
	}
	env, err := j.environment(ctx)
	if err != nil {
		return err
	}
	switch {
	case step.Copy != nil:
		return j.copy(ctx, *step.Copy, env)
	case step.Env != nil:
		err = j.setEnv(ctx, step.Env, env)
	case step.Workdir != "":
		if err = expand(env, &step.Workdir); err == nil {
			j.session.WorkingDir = path.Clean(absolute(step.Workdir, env))
			err = j.prepare(ctx, "directory", j.session.WorkingDir, env["USER"])
		}
	default:
		if err = expand(env, &step.User); err == nil {
			j.session.User = step.User
			err = j.prepare(ctx, "user", step.User)
		}
	}
	if err != nil {
		return err
	}
	return j.setSession(ctx)
}

// absolute keeps a final slash or dot, which mean something to a copy.
func absolute(name string, env map[string]string) string {
	if path.IsAbs(name) {
		return name
	}
	return env["PWD"] + "/" + name
}

// prepareImage gives the image what the SDK takes for granted.
func (j *job) prepareImage(ctx context.Context) error {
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

func (j *job) setEnv(ctx context.Context, variables []paddockv1.BuildVariable, env map[string]string) error {
	values := make([]*string, len(variables))
	for i, v := range variables {
		if values[i] = &v.Value; v.SecretKey != "" {
			secret, ok := j.secrets[v.SecretKey]
			if !ok {
				return fmt.Errorf("the build's Secret has no key %.200q", v.SecretKey)
			}
			v.Value = string(secret)
		}
	}
	if err := expand(env, values...); err != nil {
		return err
	}
	added := map[string]string{}
	for i, v := range variables {
		added[v.Name] = *values[i]
	}
	if j.session.Env = labels.Merge(j.session.Env, added); proto.Size(&j.session) > maxEnvBytes {
		return errEnvTooLarge
	}
	if value, ok := added["PATH"]; ok {
		return j.prepare(ctx, "path", value)
	}
	return nil
}

func (j *job) copy(ctx context.Context, step paddockv1.CopyStep, env map[string]string) error {
	if err := expand(env, &step.Destination, &step.Owner); err != nil {
		return err
	}
	dest := absolute(step.Destination, env)
	if path.Base(dest) == "." {
		dest += "/"
	}
	missing := errors.New("its files were not uploaded")
	uploads, err := kube.Find[agentsv1.Sandbox](ctx, j.live, j.build.Namespace, UploadsName(j.build.Spec.Template))
	if uploads == nil {
		return cmp.Or(err, missing)
	}
	archive, err := j.agentOf(uploads).Download(ctx, UploadPath(step.Archive))
	if errors.Is(err, fs.ErrNotExist) {
		return missing
	} else if err != nil {
		return fmt.Errorf("fetching its files: %w", err)
	}
	defer archive.Close()
	owner := cmp.Or(step.Owner, j.session.User, env["USER"])
	return j.exec(ctx, agentclient.Command{Args: []string{agentclient.Path, "copy", step.Source, dest, owner, step.Mode}, Stdin: archive}, nil)
}

// prepare calls a function of prepare.sh as root. That must find its tools whatever PATH a step has set.
func (j *job) prepare(ctx context.Context, args ...string) error {
	script := "PATH=/usr/sbin:/usr/bin:/sbin:/bin:$PATH\n" + prepareScript
	return j.exec(ctx, agentclient.Command{Args: append([]string{bash, "-c", script, "prepare"}, args...)}, nil)
}

// setSession stores the template's user, directory and variables in the agent, and so in the snapshot.
func (j *job) setSession(ctx context.Context) error {
	j.session.Merge = true
	_, err := j.agent.Container.SetSession(ctx, connect.NewRequest(&j.session))
	return err
}

// environment returns what the next command would get, the image's own variables included.
func (j *job) environment(ctx context.Context) (map[string]string, error) {
	const script = `for name in $(compgen -e); do printf '%s=%s\0' "$name" "${!name}"; done`
	var listing limitedBuffer
	cmd := agentclient.Command{Args: []string{bash, "-c", script}, Session: &agentclient.Session{}, Stdout: &listing}
	if err := j.exec(ctx, cmd, nil); err != nil {
		return nil, fmt.Errorf("reading the environment: %w", err)
	}
	env := map[string]string{}
	for entry := range strings.SplitSeq(string(listing), "\x00") {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	return env, nil
}

// limitedBuffer drops what follows the first MiB, since a step can replace the shell that writes to it.
type limitedBuffer []byte

func (b *limitedBuffer) Write(chunk []byte) (int, error) {
	if len(*b) < 1<<20 {
		*b = append(*b, chunk...)
	}
	return len(chunk), nil
}

// shell runs a script as the SDK's commands.run does.
func (j *job) shell(ctx context.Context, script string, session agentclient.Session, output func(line []byte)) error {
	return j.exec(ctx, agentclient.Command{Args: []string{bash, "-l", "-c", script}, Session: &session}, output)
}

// exec fails with an exitError unless the command succeeds. output, which may be nil, gets each line
// that does not go to cmd.Stdout.
func (j *job) exec(ctx context.Context, cmd agentclient.Command, output func(line []byte)) error {
	var tail []byte
	emit := func(line []byte) {
		tail = append(append(tail, line...), '\n')
		tail = tail[max(0, len(tail)-tailBytes):]
		if output != nil {
			output(line)
		}
	}
	stdout, stderr := &lineWriter{emit: emit}, &lineWriter{emit: emit}
	if cmd.Stderr = stderr; cmd.Stdout == nil {
		cmd.Stdout = stdout
	}
	code, err := j.agent.Exec(ctx, cmd)
	stdout.flush()
	stderr.flush()
	switch {
	case connect.CodeOf(err) == connect.CodeUnavailable, errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the build's sandbox was lost, as when it runs out of memory: %w", err)
	case err == nil && code != 0:
		return &exitError{code, tail}
	}
	return err
}

// tailBytes is how much of a failed command's output its error quotes.
const tailBytes = 1 << 10

// exitError is a command's failure.
type exitError struct {
	code int
	tail []byte
}

func (e *exitError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("exit status %d: %s", e.code, bytes.TrimSpace(e.tail)), ": ")
}

var variable = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\\\$|\$([A-Za-z_]\w*)|\$\{([A-Za-z_]\w*)(?::([-+])((?:[^{}]|\{\w*\})*))?\}`)
})

var errEnvTooLarge = fmt.Errorf("a template's variables may take %d KiB", maxEnvBytes>>10)

// expand replaces $NAME, ${NAME}, ${NAME:-IF_EMPTY} and ${NAME:+IF_SET}, as a Dockerfile does.
// \$ is a dollar sign. All else stays text, so nothing is ever run.
func expand(env map[string]string, texts ...*string) error {
	room := maxEnvBytes // A short text can name a long value many times.
	var replace func(string) string
	replace = func(text string) string {
		return variable().ReplaceAllStringFunc(text, func(match string) string {
			if match == `\$` {
				return "$"
			}
			parts := variable().FindStringSubmatch(match)
			value := env[cmp.Or(parts[1], parts[2])]
			if parts[3] == "-" && value == "" || parts[3] == "+" && value != "" {
				return replace(parts[4])
			}
			if room -= len(value); room < 0 {
				return ""
			}
			return value
		})
	}
	for _, text := range texts {
		*text = replace(*text)
	}
	if room < 0 {
		return errEnvTooLarge
	}
	return nil
}
