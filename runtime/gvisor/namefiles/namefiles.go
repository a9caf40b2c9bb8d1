// Package namefiles brings /etc/hosts and its like up to date in a restored sandbox, which has a new
// address and may have a new name, and keeps what its user has written there.
package namefiles

import (
	"regexp"
	"strings"
)

var word = regexp.MustCompile(`\S+`)

// Update returns what a file should hold, given what it holds, what the node wrote there before the
// snapshot, and what the node would write now.
func Update(name, text, before, now string) string {
	switch {
	case text == before:
		return now
	case name == "hosts":
		return updateHosts(text, before, now)
	}
	return text
}

// updateHosts moves every entry at an address that has changed, and renames the sandbox in it.
func updateHosts(text, before, now string) string {
	changes := map[string]map[string]string{}
	oldLines, newLines := strings.Split(before, "\n"), strings.Split(now, "\n")
	for i := range min(len(oldLines), len(newLines)) {
		if old, current := strings.Fields(oldLines[i]), strings.Fields(newLines[i]); oldLines[i] != newLines[i] && len(old) > 1 && len(current) > 1 {
			changes[old[0]] = replacements(old, current)
		}
	}
	var updated strings.Builder
	for line := range strings.Lines(text) {
		entry, comment, commented := strings.Cut(line, "#")
		change := changes[word.FindString(entry)]
		updated.WriteString(word.ReplaceAllStringFunc(entry, func(old string) string {
			if current, changed := change[old]; changed {
				return current
			}
			return old
		}))
		if commented {
			updated.WriteString("#" + comment)
		}
	}
	return updated.String()
}

// replacements pairs the words of two entries: an address, perhaps a full name, and a short name.
func replacements(old, current []string) map[string]string {
	words := map[string]string{old[0]: current[0]}
	for _, name := range old[1:] {
		words[name] = current[1]
	}
	if len(old) > 2 {
		words[old[len(old)-1]] = current[len(current)-1]
	} else {
		words[old[1]] = strings.Join(current[1:], " ")
	}
	return words
}
