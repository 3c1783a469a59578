//go:build linux

package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

const modulePath = "github.com/plaitlog/plait"

// buildServer builds the server with failpoints into bin/.
func buildServer() (binary string, err error) {
	root, err := runCommand("go", "list", "-m", "-f", "{{.Dir}}", modulePath)
	if err != nil {
		return "", err
	}
	binary = filepath.Join(root, "bin", "plait-faults")
	_, err = runCommand("go", "build", "-C", root, "-buildvcs=false", "-tags", "failpoints", "-o", binary, "./cmd/plait")
	return binary, err
}

// runCommand returns a program's combined output, which an error also includes.
func runCommand(args ...string) (string, error) {
	data, err := exec.Command(args[0], args[1:]...).CombinedOutput()
	output := strings.TrimSpace(string(data))
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", strings.Join(args, " "), err, output)
	}
	return output, err
}

// runCommands stops at the first error.
func runCommands(commands ...[]string) error {
	for _, args := range commands {
		if _, err := runCommand(args...); err != nil {
			return err
		}
	}
	return nil
}
