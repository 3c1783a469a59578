package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// The scripts call the binary for each word, so they never become stale. When
// it prints no candidates, the shell completes file names.
var completionScripts = map[string]string{
	"bash": `_plait() { COMPREPLY=($("$1" __complete "${COMP_WORDS[@]:0:COMP_CWORD+1}" 2>/dev/null)); }
complete -o default -F _plait plait`,
	// Saved as _plait on the fpath, the script is itself the function at first.
	"zsh": `#compdef plait
_plait() {
  local -a candidates=($($words[1] __complete "${(@)words[1,CURRENT]}" 2>/dev/null))
  if (( $#candidates )); then compadd -a candidates; else compset -P '--*='; _files; fi
}
if [[ $funcstack[1] == _plait ]]; then
  _plait
else
  (( $+functions[compdef] )) || { autoload -U compinit && compinit }
  compdef _plait plait
fi`,
	"fish": `function __plait_complete
    set -l words (commandline -opc)
    set -l partial (commandline -ct)
    set -g __plait_candidates ($words[1] __complete $words "$partial" 2>/dev/null)
    set -q __plait_candidates[1]
end
complete -c plait -n __plait_complete -f -a '$__plait_candidates'`,
}

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (*completionCommand) Help() string {
	return `Add one of these to the shell's start-up file:

    source <(plait completion bash)
    source <(plait completion zsh)
    plait completion fish | source`
}

func (c *completionCommand) Run() error {
	_, err := fmt.Println(completionScripts[c.Shell])
	return err
}

type completeCommand struct {
	// Words begin with the program, and end with the word being typed.
	Words []string `arg:""`
}

func (c *completeCommand) Run(parsed *kong.Context) error {
	// Bash passes --flag=value as three words, and the others as one.
	preceding, partial := slices.Clone(c.Words[:len(c.Words)-1]), c.Words[len(c.Words)-1]
	preceding = slices.DeleteFunc(preceding, func(word string) bool { return word == "=" })
	partial = strings.TrimPrefix(partial, "=")
	var prefix string
	if flag, value, found := strings.Cut(partial, "="); found && strings.HasPrefix(flag, "--") {
		preceding, partial, prefix = append(preceding, flag), value, flag+"="
	}
	for _, candidate := range listCandidates(parsed.Model.Node, preceding, partial) {
		if strings.HasPrefix(candidate, partial) {
			fmt.Println(prefix + candidate)
		}
	}
	return nil
}

// listCandidates returns the words that may follow preceding.
func listCandidates(command *kong.Node, preceding []string, partial string) (words []string) {
	for _, word := range preceding {
		hasName := func(n *kong.Node) bool { return n.Name == word || slices.Contains(n.Aliases, word) }
		if i := slices.IndexFunc(command.Children, hasName); i >= 0 {
			command = command.Children[i]
		}
	}
	for _, flag := range slices.Concat(command.AllFlags(true)...) {
		name := "--" + flag.Name
		if len(preceding) > 0 && preceding[len(preceding)-1] == name && !flag.IsBool() {
			return strings.FieldsFunc(flag.Enum, func(r rune) bool { return r == ',' })
		}
		words = append(words, name)
	}
	if strings.HasPrefix(partial, "-") {
		return words
	}
	words = nil
	for _, child := range command.Children {
		if !child.Hidden {
			words = append(words, child.Name)
		}
	}
	for _, argument := range command.Positional {
		if argument.Enum != "" {
			words = append(words, argument.EnumSlice()...)
		}
	}
	return words
}
