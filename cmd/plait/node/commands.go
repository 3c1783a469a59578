// Package node has the commands that run a server or operate on its data directory.
package node

// Commands are embedded in the root of the command line.
type Commands struct {
	Serve   serveCommand   `cmd:"" help:"Run a node. With no flags it is one durable node on 127.0.0.1:7475."`
	Dev     devCommand     `cmd:"" help:"Run a local cluster until Ctrl-C."`
	Restore restoreCommand `cmd:"" help:"Create the data directory of a new cluster from a backup."`
	Verify  verifyCommand  `cmd:"" help:"Check every checksum in a stopped node's data directory."`
	Rebuild rebuildCommand `cmd:"" help:"Move a stopped node's data to a subdirectory, so that it copies its peers' at the next start."`
	Recover recoverCommand `cmd:"" help:"Make a stopped node a cluster of one, after its quorum is permanently lost."`
}

type dataFlag struct {
	Data string `env:"PLAIT_DATA" default:"./plait-data" placeholder:"DIR" help:"The data directory. Default: ${default}."`
}
