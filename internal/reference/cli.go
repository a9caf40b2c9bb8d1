package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"paddock.dev/paddock/internal/version"
)

func cliReference(root *cobra.Command) *page {
	p := &page{}
	p.block("# The command line")
	p.help(root)
	for _, group := range append(root.Groups(), &cobra.Group{Title: "More"}) {
		var rows [][]string
		for _, cmd := range documented(root) {
			if cmd.GroupID == group.ID {
				rows = append(rows, []string{link(code(cmd.Name()), cmd.CommandPath()), prose(cmd.Short)})
			}
		}
		p.table([]string{strings.TrimSuffix(group.Title, ":"), ""}, rows)
	}
	p.flags("Flag of every command", root.PersistentFlags())
	for _, cmd := range documented(root) {
		p.command("##", cmd)
	}
	return p
}

// documented returns the commands and the help topics under one.
func documented(parent *cobra.Command) []*cobra.Command {
	return slices.DeleteFunc(slices.Clone(parent.Commands()), func(cmd *cobra.Command) bool { return cmd.Hidden })
}

func (p *page) command(level string, cmd *cobra.Command) {
	p.block("%s %s", level, cmd.CommandPath())
	if cmd.Runnable() && !cmd.HasSubCommands() {
		p.block("```\n%s\n```", cmd.UseLine())
	}
	p.help(cmd)
	if len(cmd.Aliases) > 0 {
		p.block("Also called `%s`.", strings.Join(cmd.Aliases, "`, `"))
	}
	p.flags("Flag", cmd.LocalFlags())
	for _, sub := range documented(cmd) {
		p.command(level+"#", sub)
	}
}

// help renders a command's text, in which an indented paragraph is to be shown as it is.
func (p *page) help(cmd *cobra.Command) {
	for paragraph := range strings.SplitSeq(cmp.Or(cmd.Long, cmd.Short+"."), "\n\n") {
		if strings.HasPrefix(paragraph, "  ") {
			p.verbatim("", paragraph)
		} else {
			p.block("%s", prose(paragraph))
		}
	}
	if cmd.Example != "" {
		p.verbatim("sh", cmd.Example)
	}
}

func (p *page) verbatim(language, indented string) {
	p.block("```%s%s\n```", language, strings.ReplaceAll("\n"+indented, "\n  ", "\n"))
}

func (p *page) flags(heading string, flags *pflag.FlagSet) {
	var rows [][]string
	flags.VisitAll(func(f *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(f)
		name := strings.TrimSpace("--" + f.Name + " " + value)
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		if usage = prose(usage); f.Annotations[cobra.BashCompOneRequiredFlag] != nil {
			usage += " (required)"
		} else if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, f.DefValue) {
			usage += " (default: " + code(strings.ReplaceAll(f.DefValue, version.String(), "VERSION")) + ")"
		}
		if !f.Hidden {
			rows = append(rows, []string{code(name), usage})
		}
	})
	p.table([]string{heading, "Meaning"}, rows)
}
