// Package client implements the commands that use a running cluster, through the Go SDK.
//
// Results go to standard output, and everything else to standard error.
package client

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/plaitlog/plait/sdk/plait"
)

// Commands is for embedding in a kong grammar that binds a context.Context.
type Commands struct {
	Write   writeCommand   `cmd:"" help:"Append JSON payloads from a file or standard input to an agent's strand."`
	Tail    tailCommand    `cmd:"" help:"Print a publication's records, one a line, and follow it."`
	Pub     pubCommand     `cmd:"" help:"Manage publications."`
	Slot    slotCommand    `cmd:"" help:"Manage slots."`
	Key     keyCommand     `cmd:"" help:"Manage keys."`
	Cluster clusterCommand `cmd:"" help:"Show the members and the storage, or remove a member."`
	Backup  backupCommand  `cmd:"" help:"Save a backup of a running cluster to a file."`
}

// probeRetryDuration is long enough for a node that is just starting, and short
// enough for a user with an incorrect address.
const probeRetryDuration = 2 * time.Second

// localKeyFiles are where "plait serve" and "plait dev" keep the root key by default.
var localKeyFiles = []string{"plait-data/root.key", "plait-dev/root.key"}

// Options are the flags that all these commands share.
type Options struct {
	URL      []string      `env:"PLAIT_URL" placeholder:"URL" help:"Nodes, separated by commas. Default: http://127.0.0.1:7475."`
	Key      string        `env:"PLAIT_KEY" placeholder:"TOKEN" help:"The key to use. Default: a local node's root key, from ./plait-data or ./plait-dev."`
	RetryFor time.Duration `env:"PLAIT_RETRY_FOR" default:"30s" help:"How long to retry a request."`
	JSON     bool          `help:"Print JSON, for scripts."`
}

// AfterApply binds the options and a client for the command's Run.
func (o *Options) AfterApply(ctx context.Context, parsed *kong.Context) error {
	// An unset shell variable in --agents "$A" must not be interpreted as all agents.
	for _, step := range parsed.Path {
		if step.Flag == nil {
			continue
		}
		if v := step.Flag.Target; (v.Kind() == reflect.String || v.Kind() == reflect.Slice) && v.Len() == 0 {
			return fmt.Errorf("--%s is empty", step.Flag.Name)
		}
	}
	parsed.Bind(o)
	return parsed.BindSingletonProvider(func() (*plait.Client, error) { return o.connect(ctx, nil) })
}

// connect returns a client once any node has responded.
func (o *Options) connect(ctx context.Context, onRetry func(error)) (*plait.Client, error) {
	config := plait.Config{Token: o.Key, RetryFor: max(o.RetryFor, time.Nanosecond)}
	for _, address := range o.URL {
		if address = strings.TrimSpace(address); !strings.Contains(address, "://") {
			address = "http://" + address
		}
		config.URLs = append(config.URLs, address)
	}
	probe, err := plait.New(config)
	if err != nil {
		return nil, err
	}
	defer probe.Close()
	err = probe.WithRetryFor(min(o.RetryFor, probeRetryDuration)).Health(ctx)
	if e, ok := errors.AsType[*plait.Error](err); ok && e.Status == 0 {
		return nil, fmt.Errorf(`%w; start a node with "plait serve", or set PLAIT_URL`, err)
	}
	config.URLs, config.OnRetry = probe.URLs(), onRetry

	if config.Token == "" {
		keys := readLocalKeys(config.URLs)
		if len(keys) == 0 {
			return nil, &plait.Error{Code: plait.ErrUnauthorized, Detail: "set PLAIT_KEY; a node keeps its root key in DATA/root.key"}
		}
		// Both directories may exist, and only the node can determine which key is valid.
		if config.Token = keys[0]; len(keys) > 1 {
			config.RefreshToken = func(context.Context) (string, error) { return keys[1], nil }
		}
	}
	return plait.New(config)
}

// readLocalKeys returns the root keys in localKeyFiles. The user did not
// specify them, so they are used only if every URL is on loopback.
func readLocalKeys(urls []string) (keys []string) {
	if slices.ContainsFunc(urls, isRemote) {
		return nil
	}
	for _, path := range localKeyFiles {
		if text, err := os.ReadFile(path); err == nil {
			keys = append(keys, strings.TrimSpace(string(text)))
		}
	}
	return keys
}

func isRemote(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return true
	}
	ip, _ := netip.ParseAddr(u.Hostname())
	return u.Hostname() != "localhost" && !ip.IsLoopback()
}
