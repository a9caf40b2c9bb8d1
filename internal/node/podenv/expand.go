package podenv

import (
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// maxBytes bounds a container's variables, and its command. Each $(NAME) can double them, and it is
// the node's memory that they would fill. It is twice what gVisor lets a process start with.
const maxBytes = 4 << 20

var errTooLarge = fmt.Errorf("the result is over the limit of %d MiB", maxBytes>>20)

// Command returns the container's command line. Its command replaces both the image's entrypoint
// and cmd, and its args replace cmd. Only what the container gives is expanded.
func Command(c *corev1.Container, entrypoint, cmd, env []string) ([]string, error) {
	e := expander{vars: parse(env)}
	expandAll := func(words []string) []string {
		expanded := make([]string, len(words))
		for i, word := range words {
			expanded[i] = e.expand(word)
		}
		return expanded
	}
	if len(c.Command) > 0 {
		entrypoint, cmd = expandAll(c.Command), nil
	}
	if len(c.Args) > 0 {
		cmd = expandAll(c.Args)
	}
	if e.full() {
		return nil, fmt.Errorf("command and args: %w", errTooLarge)
	}
	return slices.Concat(entrypoint, cmd), nil
}

// Expand replaces each $(NAME) in text with its value in env, and $$ with $. It leaves unknown
// names as they are, and does not expand what it has put in.
func Expand(text string, env []string) (string, error) {
	e := expander{vars: parse(env)}
	if text = e.expand(text); e.full() {
		return "", errTooLarge
	}
	return text, nil
}

// Unset returns each NAME of a $(NAME) in text that is missing from env or empty there.
func Unset(text string, env []string) (names []string) {
	vars := parse(env)
	for _, match := range expansion.FindAllString(text, -1) {
		if match != escape && vars[nameIn(match)] == "" {
			names = append(names, nameIn(match))
		}
	}
	return names
}

const escape = "$$"

var expansion = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

func nameIn(match string) string { return match[len("$(") : len(match)-len(")")] }

// expander counts the bytes that it makes, and soon stops making them once it is full.
type expander struct {
	vars map[string]string
	made int
}

func (e *expander) full() bool { return e.made > maxBytes }

func (e *expander) expand(text string) string {
	before := e.made
	text = expansion.ReplaceAllStringFunc(text, func(match string) string {
		if match == escape {
			return "$"
		}
		value, ok := e.vars[nameIn(match)]
		if e.made += len(value); !ok || e.full() {
			return match
		}
		return value
	})
	e.made = max(e.made, before+len(text))
	return text
}

// set adds a variable whose value needs no expansion.
func (e *expander) set(name, value string) {
	e.vars[name] = value
	e.made += len(name) + len(value)
}
