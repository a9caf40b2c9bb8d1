package build

import (
	"cmp"
	"regexp"
	"sync"
)

var variable = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\\\$|\$([A-Za-z_]\w*)|\$\{([A-Za-z_]\w*)(?::([-+])((?:[^{}]|\{\w*\})*))?\}`)
})

// expand replaces $NAME, ${NAME}, ${NAME:-IF_EMPTY} and ${NAME:+IF_SET}, as a Dockerfile does.
// \$ is a dollar sign. All else stays text, so nothing is ever run.
func expand(text string, env map[string]string) string {
	return variable().ReplaceAllStringFunc(text, func(match string) string {
		if match == `\$` {
			return "$"
		}
		parts := variable().FindStringSubmatch(match)
		value := env[cmp.Or(parts[1], parts[2])]
		if parts[3] == "-" && value == "" || parts[3] == "+" && value != "" {
			return expand(parts[4], env)
		}
		return value
	})
}
