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
