// Command plait is the server and its command-line client.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/plaitlog/plait/cmd/plait/client"
	"github.com/plaitlog/plait/cmd/plait/node"
)

const description = `Durable change feeds over plain HTTP.

Start a node with "plait serve". Then, from the same directory:

    plait pub create feed --agents orders
    echo '{"total":4999}' | plait write orders
    plait tail feed --slot billing`

type commandLine struct {
	Node   node.Commands   `embed:"" group:"Running a node"`
	Client client.Commands `embed:"" group:"Using a cluster"`

	Version    versionCommand    `cmd:"" help:"Print the version."`
	Completion completionCommand `cmd:"" help:"Print a completion script for bash, zsh or fish."`
	Complete   completeCommand   `cmd:"" hidden:"" passthrough:"" name:"__complete"`

	ShowVersion kong.VersionFlag `name:"version" hidden:""`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal requests a graceful shutdown, and a second one terminates the process.
	context.AfterFunc(ctx, stop)
	if err := run(ctx, os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "plait:", client.FormatError(err))
		os.Exit(client.ExitCode(err))
	}
}

func run(ctx context.Context, args []string) error {
	parser := kong.Must(new(commandLine),
		kong.Name("plait"),
		kong.Description(description),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true, WrapUpperBound: 120}),
		kong.Vars{"version": formatVersion()},
		kong.BindFor(ctx),
		kong.Bind(node.Release(getVersion())),
	)
	if len(args) == 0 {
		args = []string{"--help"}
	} else if args[0] == "help" {
		args = append(args[1:], "--help")
	}
	command, err := parser.Parse(args)
	if err != nil {
		return fmt.Errorf("%w (see --help)", err)
	}
	return command.Run()
}
