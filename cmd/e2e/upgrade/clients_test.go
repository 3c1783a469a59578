package upgrade

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/probe"
)

func (f *mixedCluster) getClientEnvironment(token string) []string {
	return []string{"PLAIT_URL=" + strings.Join(f.URLs(), ","), "PLAIT_KEY=" + token}
}

func testFirstReleaseCLI(t *testing.T, f *mixedCluster) {
	token := f.RootKey
	runCLI := func(stdin, arguments string) string {
		t.Helper()
		settings := command{environment: f.getClientEnvironment(token), stdin: stdin}
		return runCommand(t, settings, append([]string{f.firstRelease.getBinaryPath()}, strings.Fields(arguments)...)...)
	}
	expectOutput := func(arguments, expected string) {
		t.Helper()
		if output := runCLI("", arguments); !strings.Contains(output, expected) {
			t.Fatalf("plait %s printed %q, expected it to contain %q", arguments, output, expected)
		}
	}
	expectPayloads := func(arguments, expected string) {
		t.Helper()
		if output := runCLI("", "tail --no-follow --payload "+arguments); output != expected {
			t.Fatalf("plait tail %s printed %q, expected %q", arguments, output, expected)
		}
	}

	runCLI("", "pub create cli --agents cli")
	token = strings.TrimSpace(runCLI("", "key create cli --write cli --read cli --consume cli"))
	runCLI("1\n2\n3\n", "write cli")
	expectPayloads("--agent cli", "1\n2\n3\n")
	expectPayloads("cli --slot reader", "1\n2\n3\n")
	runCLI("4\n", "write cli")
	expectPayloads("cli --slot reader", "4\n")
	records := parseLines(runCLI("", "tail cli --no-follow"))
	runCLI("", "slot create cli manual")
	runCLI("", "slot ack cli manual "+records[1].Str("cursor"))
	expectPayloads("cli --slot manual", "3\n4\n")
	keyID := probe.Doc{Raw: runCLI("", "key show --json")}.Str("id")

	token = f.RootKey
	runCLI("", "slot update cli manual --ack auto")
	runCLI("", "slot seek cli reader earliest")
	expectPayloads("cli --slot reader", "1\n2\n3\n4\n")
	expectOutput("slot list cli", "manual")
	expectOutput("pub list", "cli")
	expectOutput("key list", keyID)
	expectOutput("cluster status", f.Nodes[2].Name)
	backupPath := filepath.Join(t.TempDir(), "backup")
	runCLI("", "backup "+backupPath)
	if info, err := os.Stat(backupPath); err != nil || info.Size() == 0 {
		t.Fatalf("plait backup left no content in %s: %v", backupPath, err)
	}
	runCLI("", "slot delete cli manual")
	runCLI("", "key revoke "+keyID)
	runCLI("", "pub delete cli")
	root := probe.New(t, f.Nodes[0].URL, f.RootKey)
	root.Get("/v1/publications/cli").ExpectProblem("not_found")
	root.Get("/v1/keys/" + keyID).ExpectProblem("not_found")
}

// expectedSDKOutput is what the program in testdata prints for either SDK.
const expectedSDKOutput = `resend deduplicated: true
pages: 3
history: 1 2 3 4 5
subscription: 1 2 3 4 5 6
lag after close: 0
after seek and ACK: 5 6
session history: 1 2 3 4 5 6
members: 3
deleted publication: not_found
revoked key: unauthorized
`

func verifySDKProgram(t *testing.T, f *mixedCluster, arguments ...string) {
	t.Helper()
	if output := runCommand(t, command{environment: f.getClientEnvironment(f.RootKey)}, arguments...); output != expectedSDKOutput {
		t.Fatalf("the program printed\n%s\nexpected\n%s", output, expectedSDKOutput)
	}
}

func testFirstReleaseGoSDK(t *testing.T, f *mixedCluster) {
	sourceDirectory := f.firstRelease.extractSource(t)
	probe.RequireNoError(t, os.CopyFS(filepath.Join(sourceDirectory, "goclient"), os.DirFS("testdata/goclient")))
	programPath := filepath.Join(t.TempDir(), "goclient")
	buildGoProgram(t, sourceDirectory, "./goclient", programPath)
	verifySDKProgram(t, f, programPath)
}

func testFirstReleaseTypeScriptSDK(t *testing.T, f *mixedCluster) {
	directory := t.TempDir()
	probe.RequireNoError(t, os.CopyFS(directory, os.DirFS("testdata/tsclient")))
	probe.RequireNoError(t, os.Symlink(f.firstRelease.getModulesPath(), filepath.Join(directory, "node_modules")))
	verifySDKProgram(t, f, "node", filepath.Join(directory, "main.mjs"))
}
