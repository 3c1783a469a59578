package ops

import (
	"bytes"
	"encoding/json/v2"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v4"

	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
)

// kubernetesModule has the OpenAPI document of the API server.
const kubernetesModule = "k8s.io/kubernetes@v1.37.3"

// loadKubernetesSchemas returns the definitions, made strict as the API server is for kubectl.
func loadKubernetesSchemas(t *testing.T) map[string]any {
	download := exec.CommandContext(t.Context(), "go", "mod", "download", "-json", kubernetesModule)
	download.Dir = t.TempDir()
	module, err := download.Output()
	requireNoError(t, err)
	var document struct {
		Definitions map[string]any `json:"definitions"`
	}
	requireNoError(t, json.Unmarshal(readFile(t, filepath.Join(gjson.GetBytes(module, "Dir").Str, "api/openapi-spec/swagger.json")), &document))
	for _, value := range document.Definitions {
		if definition := value.(M); definition["properties"] != nil {
			definition["additionalProperties"] = false
		} else if definition["format"] == "int-or-string" {
			definition["type"] = []any{"integer", "string"}
		}
	}
	return M{"definitions": document.Definitions}
}

func TestTheKubernetesManifestsMatchTheirSchemas(t *testing.T) {
	t.Parallel()
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft4)
	requireNoError(t, compiler.AddResource("kubernetes.json", loadKubernetesSchemas(t)))
	validate := func(text string) error {
		var manifest M
		requireNoError(t, yaml.Unmarshal([]byte(text), &manifest))
		version := strings.ReplaceAll(manifest["apiVersion"].(string), "/", ".")
		if version == "v1" {
			version = "core.v1"
		}
		schema, err := compiler.Compile(fmt.Sprintf("kubernetes.json#/definitions/io.k8s.api.%s.%s", version, manifest["kind"]))
		requireNoError(t, err)
		return schema.Validate(manifest)
	}
	for text := range strings.SplitSeq(readManualPage(t, "operations/kubernetes.yaml"), "\n---\n") {
		requireNoError(t, validate(text))
		if validate(strings.Replace(text, "\n  selector:", "\n  selectors:", 1)) == nil {
			t.Error("a misspelled field passed the schema")
		}
	}
}

func TestTheServiceManagersKeepRestartingANodeAndLetItStop(t *testing.T) {
	t.Parallel()
	unit := readManualPage(t, "operations/plait.service")
	probe.ExpectSubstrings(t, unit, "\nStartLimitIntervalSec=0\n", "\nRestart=on-failure\n", "\nTimeoutStopSec=30\n")
	var compose struct {
		Services map[string]struct {
			StopGracePeriod time.Duration `yaml:"stop_grace_period"`
		}
	}
	requireNoError(t, yaml.Unmarshal(readFile(t, "../../../compose.yaml"), &compose))
	for _, name := range []string{"node1", "node2", "node3"} {
		if period := compose.Services[name].StopGracePeriod; period != 30*time.Second {
			t.Errorf("%s has a stop_grace_period of %v", name, period)
		}
	}
	if _, err := exec.LookPath("systemd-analyze"); err != nil {
		t.Skip("the unit's syntax was not checked:", err)
	}
	path := writeFile(t, filepath.Join(t.TempDir(), "plait.service"), []byte(strings.Replace(unit, "/usr/local/bin/plait", clustertest.GetBinary(t), 1)))
	if output, err := exec.CommandContext(newContext(t), "systemd-analyze", "verify", path).CombinedOutput(); err != nil || bytes.Contains(output, []byte("plait.service")) {
		t.Errorf("systemd-analyze verify: %v: %s", err, output)
	}
}
