package mcp

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// clip keeps the start and the end of a stream, limit bytes in all, however long the stream is.
type clip struct {
	limit int

	mu         sync.Mutex // A command that has been given up may still be writing.
	head, tail []byte
	total      int64
}

func (c *clip) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.total += int64(len(p))
	toHead := min(len(p), c.limit/2-len(c.head))
	c.head = append(c.head, p[:toHead]...)
	room := c.limit - c.limit/2
	c.tail = last(append(c.tail, last(p[toHead:], room)...), room)
	return len(p), nil
}

// kept returns the stream, with a line in place of what was cut, and the size of that.
func (c *clip) kept() (data []byte, cut int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.total <= int64(c.limit) {
		return slices.Concat(c.head, c.tail), 0
	}
	head, tail := wholeRunes(c.head), c.tail
	for range utf8.UTFMax - 1 {
		if len(tail) > 0 && !utf8.RuneStart(tail[0]) {
			tail = tail[1:]
		}
	}
	cut = c.total - int64(len(head)+len(tail))
	return fmt.Appendf(nil, "%s\n[... %d bytes cut ...]\n%s", head, cut, tail), cut
}

func last(p []byte, n int) []byte { return p[max(len(p)-n, 0):] }

// wholeRunes drops a character that the end of p has cut in two.
func wholeRunes(p []byte) []byte {
	for i := len(p) - 1; i >= max(len(p)-utf8.UTFMax+1, 0); i-- {
		if utf8.RuneStart(p[i]) && !utf8.FullRune(p[i:]) {
			return p[:i]
		}
	}
	return p
}

// asText puts U+FFFD for each byte that is NUL or not part of UTF-8, and counts those.
func asText(p []byte) (text string, replaced int) {
	var b strings.Builder
	b.Grow(len(p))
	for len(p) > 0 {
		r, size := utf8.DecodeRune(p)
		if r == 0 || r == utf8.RuneError && size == 1 {
			r = utf8.RuneError
			replaced++
		}
		b.WriteRune(r)
		p = p[size:]
	}
	return b.String(), replaced
}
