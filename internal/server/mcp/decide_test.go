package mcp

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

var someText = rapid.StringOf(rapid.SampledFrom([]rune("a\né世😀\uFFFD")))

func TestClipAccountsForEveryByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		whole, c := someText.Draw(t, "text"), &clip{limit: rapid.IntRange(1, 24).Draw(t, "limit")}
		for rest := []byte(whole); len(rest) > 0; {
			n, _ := c.Write(rest[:rapid.IntRange(1, len(rest)).Draw(t, "chunk")])
			rest = rest[n:]
		}
		kept, cut := c.kept()
		head, tail, marked := strings.Cut(string(kept), fmt.Sprintf("\n[... %d bytes cut ...]\n", cut))
		size := len(head) + len(tail)
		if !utf8.Valid(kept) || !strings.HasPrefix(whole, head) || !strings.HasSuffix(whole, tail) ||
			marked != (len(whole) > c.limit) || size+int(cut) != len(whole) || size > c.limit || marked && size < c.limit-6 {
			t.Fatalf("kept %q and cut %d", kept, cut)
		}
	})
}

func TestClipStaysSmall(t *testing.T) {
	c, chunk := &clip{limit: outputBytes}, make([]byte, 1<<20)
	for range 5 << 10 {
		_, _ = c.Write(chunk)
	}
	if _, cut := c.kept(); cut != 5<<30-outputBytes || cap(c.head)+cap(c.tail) > 2*outputBytes {
		t.Errorf("of 5 GiB it cut %d bytes, and holds %d", cut, cap(c.head)+cap(c.tail))
	}
}

func TestAsTextCountsWhatItReplaces(t *testing.T) {
	if text, replaced := asText([]byte("é\xff\x00\uFFFD\xe4\xb8")); text != "é"+strings.Repeat("\uFFFD", 5) || replaced != 4 {
		t.Errorf("got %q with %d replaced", text, replaced)
	}
}

func TestPartsOfATextFileAddUp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		file, limit := []byte(someText.Draw(t, "file")), rapid.IntRange(utf8.UTFMax, 12).Draw(t, "limit")
		var read []byte
		for in := (readInput{}); ; {
			rest := file[in.Offset:]
			out, err := present(in, int64(len(file)), rest[:min(limit, len(rest))])
			if err != nil {
				t.Fatal(err)
			}
			read = append(read, out.Content...)
			if in.Offset = out.NextOffset; in.Offset == 0 {
				break
			}
		}
		if !bytes.Equal(read, file) {
			t.Fatalf("read %q", read)
		}
	})
}

func TestPresent(t *testing.T) {
	for name, c := range map[string]struct {
		in      readInput
		size    int64
		data    string
		want    readOutput
		mention string
	}{
		"empty":                {},
		"BOM and CRLF":         {size: 6, data: "\uFEFFa\r\n", want: readOutput{Content: "\uFEFFa\r\n", Size: 6}},
		"at the end":           {in: readInput{Offset: 3}, size: 3, want: readOutput{Size: 3}},
		"past the end":         {in: readInput{Offset: 4}, size: 3, want: readOutput{Size: 3}, mention: "past the end"},
		"binary":               {size: 2, data: "a\x00", want: readOutput{Size: 2}, mention: "base64"},
		"binary, asked for":    {in: readInput{Base64: true}, size: 9, data: "\x00\xe4", want: readOutput{Content: "AOQ=", Size: 9, NextOffset: 2}, mention: "7 more"},
		"Latin-1":              {size: 4, data: "caf\xe9", want: readOutput{Content: "caf\uFFFD", Size: 4}, mention: "do not write"},
		"less than a rune":     {size: 3, data: "\xe4", want: readOutput{Content: "\uFFFD", Size: 3, NextOffset: 1}, mention: "offset 1"},
		"shrank while reading": {size: 3, want: readOutput{Size: 3}},
	} {
		got, err := present(c.in, c.size, []byte(c.data))
		said := strings.Join(got.Notes, " ")
		if err != nil {
			said = err.Error()
		}
		got.Notes = nil
		if !cmp.Equal(got, c.want, cmp.AllowUnexported(readOutput{})) || !strings.Contains(said, c.mention) || (said == "") != (c.mention == "") {
			t.Errorf("%s: got %+v and %q, want %+v and %q", name, got, said, c.want, c.mention)
		}
	}
}
