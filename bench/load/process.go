package load

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/plaitlog/plait/cmd/plait/localcluster"
)

// Processes manages a Server's child processes and their ports.
type Processes struct {
	Children []*localcluster.Process
	ports    []*localcluster.Ports
}

// ReservePorts reserves a block of free loopback ports until Close.
func (p *Processes) ReservePorts() (*localcluster.Ports, error) {
	ports, err := localcluster.ReservePorts()
	if err == nil {
		p.ports = append(p.ports, ports)
	}
	return ports, err
}

// StartServer runs args with its log file in dir, and waits until it listens on addr.
func (p *Processes) StartServer(ctx context.Context, dir, addr string, env []string, args ...string) error {
	logPath := filepath.Join(dir, fmt.Sprintf("server%d.log", len(p.Children)+1))
	child, err := localcluster.StartProcess(localcluster.Command{Args: args, Env: append(os.Environ(), env...), LogPath: logPath})
	if err != nil {
		return err
	}
	p.Children = append(p.Children, child)
	err = Retry(ctx, func() error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		if err == nil {
			return conn.Close()
		}
		if !child.IsRunning() {
			return nil
		}
		return err
	})
	if !child.IsRunning() {
		log, _ := os.ReadFile(logPath)
		return fmt.Errorf("%s exited during startup: %s", args[0], log)
	}
	return err
}

// PIDs returns the process IDs of the children.
func (p *Processes) PIDs() []int {
	pids := make([]int, len(p.Children))
	for i, child := range p.Children {
		pids[i] = child.PID()
	}
	return pids
}

// Close kills the children and releases their ports.
func (p *Processes) Close() error {
	var errs []error
	for _, child := range p.Children {
		errs = append(errs, child.Kill())
	}
	for _, ports := range p.ports {
		ports.Release()
	}
	return errors.Join(errs...)
}
