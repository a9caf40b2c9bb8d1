package podenv

import (
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Command returns the container's command line. Its command replaces both the image's entrypoint
// and cmd, and its args replace cmd. Only what the container gives is expanded.
func Command(c *corev1.Container, entrypoint, cmd, env []string) []string {
	vars := parse(env)
	expandAll := func(words []string) []string {
		expanded := make([]string, len(words))
		for i, word := range words {
			expanded[i] = expand(word, vars)
		}
		return expanded
	}
	if len(c.Command) > 0 {
		entrypoint, cmd = expandAll(c.Command), nil
	}
	if len(c.Args) > 0 {
		cmd = expandAll(c.Args)
	}
	return slices.Concat(entrypoint, cmd)
}

// Expand replaces each $(NAME) in text with its value in env, and $$ with $. It leaves unknown
// names as they are, and does not expand what it has put in.
func Expand(text string, env []string) string {
	return expand(text, parse(env))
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

func expand(text string, vars map[string]string) string {
	return expansion.ReplaceAllStringFunc(text, func(match string) string {
		if match == escape {
			return "$"
		}
		if value, ok := vars[nameIn(match)]; ok {
			return value
		}
		return match
	})
}
