package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
)

func TestEachShellCompletesCommandsFlagsAndValues(t *testing.T) {
	// Each prints the shell's candidates for the line in TYPED. Bash and zsh
	// complete only at a terminal, so these emulate the line editor.
	scripts := map[string]string{
		"bash": `source <(plait completion bash); COMP_WORDS=(${TYPED/=/ = }); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
			_plait plait; echo "${COMPREPLY[@]}"`,
		"zsh": `source <(plait completion zsh); compadd() { print -l -- ${(P)2} }; words=(${=TYPED}); CURRENT=$#words
			$_comps[plait]`,
		"fish": `plait completion fish | source; complete -C $TYPED`,
	}
	for name, script := range scripts {
		t.Run(name, func(t *testing.T) {
			if _, err := exec.LookPath(name); err != nil {
				t.Fatalf("%v: install %s, as make tools does", err, name)
			}
			s := newShell(t)
			s.requireNoError(os.Symlink(clustertest.GetBinary(t), filepath.Join(s.dir, "plait")))
			s.requireNoError(os.WriteFile(filepath.Join(s.dir, "some-file"), nil, 0o600))
			s = s.withEnv("PATH="+s.dir+string(os.PathListSeparator)+os.Getenv("PATH"), "HOME="+t.TempDir())
			joined := "--ack=explicit"
			if name == "bash" {
				joined = "explicit"
			}
			for partial, expected := range map[string]string{
				"slot s": "seek show", "tail feed --no": "--no-follow", "slot create --ack e": "explicit", "slot create --ack=e": joined,
			} {
				cmd := exec.CommandContext(t.Context(), name, "-c", script)
				cmd.Dir, cmd.Env = s.dir, s.withEnv("TYPED=plait "+partial).env
				out, err := cmd.Output()
				s.requireNoError(err)
				s.requireEqual(strings.Join(slices.Sorted(strings.FieldsSeq(string(out))), " "), expected)
			}
		})
	}
}
