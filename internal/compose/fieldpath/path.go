// Package fieldpath reads and writes JSON values by paths such as a.b[0].c and a[x.y/z].
package fieldpath

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Path is a parsed field path. The empty one is the root.
type Path []Segment

// Segment is an object's key (a string), an array's index (an int), or Wildcard.
type Segment any

// Wildcard is the segment [*]: every element or key that exists.
type Wildcard struct{}

// maxSegments keeps what a path writes shallow enough to copy and to print.
const maxSegments = 100

// Parse parses a path.
func Parse(text string) (Path, error) {
	var path Path
	for rest := text; rest != "" || path == nil; {
		if len(path) == maxSegments {
			return nil, fmt.Errorf("%.40q... has more than %d parts", text, maxSegments)
		}
		segment, after, err := next(rest, path == nil)
		if err != nil {
			return nil, fmt.Errorf("%q is not a field path: %w at position %d", text, err, len(text)-len(rest))
		}
		path, rest = append(path, segment), after
	}
	return path, nil
}

func next(text string, first bool) (segment Segment, rest string, err error) {
	if inside, ok := strings.CutPrefix(text, "["); ok {
		key, rest, closed := strings.Cut(inside, "]")
		if !closed || key == "" || strings.Contains(key, "[") {
			return nil, "", errors.New("empty or unbalanced brackets")
		}
		if key == "*" {
			return Wildcard{}, rest, nil
		}
		if index, err := strconv.ParseUint(key, 10, 31); err == nil {
			return int(index), rest, nil
		}
		return unquote(key), rest, nil
	}
	if !first {
		var dotted bool
		if text, dotted = strings.CutPrefix(text, "."); !dotted {
			return nil, "", fmt.Errorf("unexpected %q", text[0])
		}
	}
	end := strings.IndexAny(text+".", ".[]")
	if end == 0 {
		return nil, "", errors.New("no field name")
	}
	return unquote(text[:end]), text[end:], nil
}

func unquote(key string) string { return strings.Trim(key, `'"`) }

// String returns the path in a form that Parse reads.
func (p Path) String() string {
	var text strings.Builder
	for i, segment := range p {
		switch segment := segment.(type) {
		case int:
			fmt.Fprintf(&text, "[%d]", segment)
		case Wildcard:
			text.WriteString("[*]")
		case string:
			switch {
			case segment == "":
				text.WriteString("['']")
			case strings.Contains(segment, "."):
				text.WriteString("[" + segment + "]")
			case i > 0:
				text.WriteString("." + segment)
			default:
				text.WriteString(segment)
			}
		}
	}
	return text.String()
}
