package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
)

// version is set for a release with -ldflags "-X main.version=v1.2.3".
var version string

type versionCommand struct {
	JSON bool `help:"Print JSON."`
}

func (c *versionCommand) Run() error {
	if c.JSON {
		return json.NewEncoder(os.Stdout).Encode(map[string]string{
			"version": getVersion(), "go": runtime.Version(), "os": runtime.GOOS, "arch": runtime.GOARCH,
		})
	}
	_, err := fmt.Println(formatVersion())
	return err
}

func formatVersion() string {
	return fmt.Sprintf("plait %s %s %s/%s", getVersion(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func getVersion() string {
	var built string
	if info, ok := debug.ReadBuildInfo(); ok {
		built = info.Main.Version
	}
	return cmp.Or(version, built, "(devel)")
}
