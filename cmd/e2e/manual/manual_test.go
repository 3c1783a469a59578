//go:build unix

package manual

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
)

var (
	repositoryRoot, _ = filepath.Abs("../../..")
	codeFencePattern  = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```")
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// pageRunner runs the code blocks of one page in a temporary directory, with its ports replaced by free ones.
type pageRunner struct {
	t      *testing.T
	dir    string
	port   int
	env    []string
	blocks map[string][]string
}

func newPageRunner(t *testing.T, page string) *pageRunner {
	t.Parallel()
	ports, bin := clustertest.ReservePorts(t), t.TempDir()
	if err := os.Symlink(clustertest.GetBinary(t), filepath.Join(bin, "plait")); err != nil {
		t.Fatal(err)
	}
	r := &pageRunner{t: t, dir: t.TempDir(), port: ports.First, blocks: map[string][]string{}}
	r.env = append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"), "PLAIT_URL=http://"+ports.Addr(0), "PLAIT_LISTEN="+ports.Addr(0), "PLAIT_PORT="+strconv.Itoa(r.port))
	// A loaded machine needs a longer curl timeout to receive a stream's events.
	replacer := strings.NewReplacer("127.0.0.1:7475", ports.Addr(0), "127.0.0.1:7476", ports.Addr(1), "127.0.0.1:7477", ports.Addr(2), "--max-time 2", "--max-time 6")
	for _, m := range codeFencePattern.FindAllStringSubmatch(string(must(os.ReadFile(filepath.Join(repositoryRoot, page)))), -1) {
		r.blocks[m[1]] = append(r.blocks[m[1]], replacer.Replace(m[2]))
	}
	return r
}

func (r *pageRunner) newShellCommand(dir, script string) *exec.Cmd {
	cmd := exec.Command("bash", "-c", script)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = dir, r.env, &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

// startInBackground starts script in its own process group and waits for line in its output. It sends SIGINT when the test ends.
func (r *pageRunner) startInBackground(dir, script, line string) {
	cmd := r.newShellCommand(dir, script)
	out := must(cmd.StdoutPipe())
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGINT)
		_, _ = io.Copy(io.Discard, out)
		_ = cmd.Wait()
	})
	var seen strings.Builder
	for lines := bufio.NewScanner(out); !strings.Contains(seen.String(), line); fmt.Fprintln(&seen, lines.Text()) {
		if !lines.Scan() {
			r.t.Fatalf("%s\nended without %q:\n%s", script, line, &seen)
		}
	}
}

// runShellBlocks runs the page's later shell blocks in one shell. Each line that the page shows must be printed, in order.
func (r *pageRunner) runShellBlocks() string {
	out, _ := r.newShellCommand(r.dir, strings.Join(r.blocks["sh"][1:], "")).CombinedOutput()
	rest := string(out)
	for line := range strings.Lines(strings.Join(r.blocks["text"], "")) {
		match := regexp.MustCompile("(?m)^" + strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*")).FindStringIndex(rest)
		if match == nil {
			r.t.Fatalf("the output lacks %s\n%s", line, out)
		}
		rest = rest[match[1]:]
	}
	if strings.Contains(string(out), `"retryable"`) {
		r.t.Fatalf("a request was rejected:\n%s", out)
	}
	return string(out)
}

func TestTheTutorialWorksAsWritten(t *testing.T) {
	r := newPageRunner(t, "docs/tutorial.md")
	r.startInBackground(r.dir, r.blocks["sh"][0], "Ctrl-C stops them")
	if out := r.runShellBlocks(); strings.Contains(out, `{"for":"zeta"}`) || strings.Count(out, `"key":"ord_1"`) != 1 {
		t.Fatalf("the output has an unexpected record:\n%s", out)
	}
}

func TestTheReadmeWorksAsWrittenAndItsProgramsRunInNewProjects(t *testing.T) {
	r := newPageRunner(t, "README.md")
	serve, test, _ := strings.Cut(r.blocks["sh"][0], "\n")
	if command, _, _ := strings.Cut(test, "  "); !strings.Contains(string(must(os.ReadFile(filepath.Join(repositoryRoot, ".ci/run")))), "\n"+command+"\n") {
		t.Errorf("CI does not run %q", command)
	}
	r.env = append(r.env, "PLAIT_DATA="+filepath.Join(r.dir, "plait-data"))
	r.startInBackground(repositoryRoot, serve, "curl ")
	r.runShellBlocks()

	r.env = append(r.env, "PLAIT_KEY="+strings.TrimSpace(string(must(os.ReadFile(filepath.Join(r.dir, "plait-data/root.key"))))))
	api := probe.New(t, fmt.Sprint("http://127.0.0.1:", r.port), strings.TrimPrefix(r.env[len(r.env)-1], "PLAIT_KEY="))
	deleted := api.Post("/v1/agents/orders/records", `{"payload":"Zoë"}`).ExpectStatus(http.StatusCreated).Str("record_id")
	api.Delete("/v1/agents/orders/records/" + deleted).ExpectOK()
	program := `package main
import ("context"; "fmt"; "log"; "os"; "github.com/plaitlog/plait/sdk/plait")
func main() { ctx := context.Background()
` + r.blocks["go"][0] + "}"
	install := strings.ReplaceAll(codeFencePattern.FindStringSubmatch(string(must(os.ReadFile(repositoryRoot + "/docs/sdk-go.md"))))[2], "../plait", repositoryRoot)
	for name, project := range map[string][2]string{
		"main.go":  {program, "go mod init example\n" + install + "go run ."},
		"main.mjs": {r.blocks["js"][0], "npm pack --ignore-scripts " + repositoryRoot + "/sdk/ts && npm init -y && npm install --no-audit --prefer-offline ./*.tgz && node main.mjs"},
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, name), []byte(project[0]), 0o600); err != nil {
			t.Fatal(err)
		}
		r.startInBackground(dir, project[1], "orders {\"total\":4999}\norders \"Zoë\"\ndeleted "+deleted)
	}
	probe.New(t, fmt.Sprint("http://127.0.0.1:", r.port), "").Get("/").ExpectStatus(http.StatusOK)
}

func TestEveryLinkInTheManualResolves(t *testing.T) {
	link, notInAnchor := regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`), regexp.MustCompile(`[^\w\- #\n]`)
	for _, page := range append(must(filepath.Glob(repositoryRoot+"/*.md")), must(filepath.Glob(repositoryRoot+"/docs/*.md"))...) {
		for _, m := range link.FindAllStringSubmatch(codeFencePattern.ReplaceAllString(string(must(os.ReadFile(page))), ""), -1) {
			target := page
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(page), m[1])
			}
			text, _ := os.ReadFile(target)
			anchors := strings.ReplaceAll(strings.ToLower(notInAnchor.ReplaceAllString(string(text), "")), " ", "-")
			if _, err := os.Stat(target); err != nil || m[2] != "" && !strings.Contains(anchors, "#-"+m[2]+"\n") {
				t.Errorf("%s: link %s is broken", page, m[0])
			}
		}
	}
}
