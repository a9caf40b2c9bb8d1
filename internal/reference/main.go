// Command reference writes docs/cli.md from the commands, and docs/api.md from the types under api/
// and their CRDs. It runs at the root of the repository.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"paddock.dev/paddock/internal/cli"
)

func main() {
	os.Clearenv() // It sets the defaults of some flags.
	api, err := apiReference()
	if err == nil {
		err = errors.Join(api.save("docs/api.md"), cliReference(cli.Commands()).save("docs/cli.md"))
	}
	if err != nil {
		log.Fatal(err)
	}
}

// page is Markdown.
type page struct{ strings.Builder }

// block adds a heading, a paragraph or the like, unless it is empty.
func (p *page) block(format string, args ...any) {
	if text := strings.TrimSpace(fmt.Sprintf(format, args...)); text != "" {
		p.WriteString(text + "\n\n")
	}
}

// table adds a table, unless it has no rows.
func (p *page) table(headings []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	line := func(cells []string) {
		for _, cell := range cells {
			p.WriteString("| " + strings.ReplaceAll(strings.Join(strings.Fields(cell), " "), "|", `\|`) + " ")
		}
		p.WriteString("|\n")
	}
	line(headings)
	p.WriteString(strings.Repeat("|---", len(headings)) + "|\n")
	for _, row := range rows {
		line(row)
	}
	p.WriteString("\n")
}

func (p *page) save(path string) error {
	return os.WriteFile(path, []byte("<!-- Written by \"make generate\". Edit its sources instead. -->\n"+strings.TrimSpace(p.String())+"\n"), 0o644)
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

// prose keeps plain text from being read as Markdown.
func prose(text string) string {
	return strings.NewReplacer("<", `\<`, "*", `\*`, "$", `\$`, "~", `\~`).Replace(text)
}

func link(text, heading string) string {
	return fmt.Sprintf("[%s](#%s)", text, strings.NewReplacer(" ", "-", "/", "", ".", "", "(", "", ")", "").Replace(strings.ToLower(heading)))
}
