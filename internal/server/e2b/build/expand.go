package build

import (
	"cmp"
	"fmt"
	"regexp"
	"sync"
)

var variable = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\\\$|\$([A-Za-z_]\w*)|\$\{([A-Za-z_]\w*)(?::([-+])((?:[^{}]|\{\w*\})*))?\}`)
})

var errEnvTooLarge = fmt.Errorf("a template's variables may take %d KiB", maxEnvBytes>>10)

// expandAll replaces $NAME, ${NAME}, ${NAME:-IF_EMPTY} and ${NAME:+IF_SET}, as a Dockerfile does.
// \$ is a dollar sign. All else stays text, so nothing is ever run.
func expandAll(env map[string]string, texts ...string) ([]string, error) {
	room := maxEnvBytes // A short text can name a long value many times.
	var expand func(string) string
	expand = func(text string) string {
		return variable().ReplaceAllStringFunc(text, func(match string) string {
			if match == `\$` {
				return "$"
			}
			parts := variable().FindStringSubmatch(match)
			value := env[cmp.Or(parts[1], parts[2])]
			if parts[3] == "-" && value == "" || parts[3] == "+" && value != "" {
				return expand(parts[4])
			}
			if room -= len(value); room < 0 {
				return ""
			}
			return value
		})
	}
	expanded := make([]string, len(texts))
	for i, text := range texts {
		expanded[i] = expand(text)
	}
	if room < 0 {
		return nil, errEnvTooLarge
	}
	return expanded, nil
}
