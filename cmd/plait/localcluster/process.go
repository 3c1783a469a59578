package localcluster

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"
	"time"
)

// stopTimeout is how long Stop waits before it kills.
const stopTimeout = 30 * time.Second

// Command describes how to run a server.
type Command struct {
	Args    []string // the program and its arguments
	Env     []string // nil inherits this process's
	LogPath string   // output is appended here
}

// Process is a child that, on Linux, dies with this program.
type Process struct {
	os         *os.Process
	exited     chan struct{}
	err        error       // set before exited is closed
	wasStopped atomic.Bool // Stop or Kill was called
	isPaused   atomic.Bool
}

var neverStarted = func() *Process {
	p := &Process{os: &os.Process{}, exited: make(chan struct{})}
	close(p.exited)
	return p
}()

// StartProcess starts a server of any kind.
func StartProcess(c Command) (*Process, error) {
	log, err := os.OpenFile(c.LogPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("open the log: %w", err)
	}
	cmd := exec.Command(c.Args[0], c.Args[1:]...)
	cmd.Env, cmd.SysProcAttr, cmd.Stdout, cmd.Stderr = c.Env, getChildAttributes(), log, log

	p := &Process{exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux signals the child when the thread that forked it ends, so that
		// thread must live as long as the child does.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.exited)
		defer func() { _ = log.Close() }()
		err := cmd.Start()
		p.os = cmd.Process
		started <- err
		if err == nil {
			p.err = cmd.Wait()
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// PID is the process id.
func (p *Process) PID() int { return p.os.Pid }

// Exited is closed once the process has ended and its output is in the log.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// IsRunning reports whether the process still exists.
func (p *Process) IsRunning() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Wait waits for the process to end and returns its exit error.
func (p *Process) Wait() error {
	<-p.exited
	return p.err
}

// Stop sends SIGTERM, waits, and returns the exit error. A process that ignores
// it for 30 s is killed. Windows has no such signal, so there Stop is Kill.
func (p *Process) Stop() error {
	if terminateSignal == nil {
		return p.Kill()
	}
	p.wasStopped.Store(true)
	if err := errors.Join(p.sendSignal(terminateSignal), p.Resume()); err != nil {
		return err
	}
	select {
	case <-p.exited:
		return p.err
	case <-time.After(stopTimeout):
		return errors.Join(fmt.Errorf("still running %s after SIGTERM", stopTimeout), p.Kill())
	}
}

// Kill ends the process immediately, if it still runs, and waits until it has exited.
func (p *Process) Kill() error {
	p.wasStopped.Store(true)
	if err := p.sendSignal(os.Kill); err != nil {
		return err
	}
	<-p.exited
	return nil
}

// Pause freezes the process. It is not supported on Windows.
func (p *Process) Pause() error {
	if err := p.sendSignal(pauseSignal); err != nil {
		return err
	}
	p.isPaused.Store(true)
	return nil
}

// Resume undoes Pause.
func (p *Process) Resume() error {
	if !p.isPaused.Swap(false) {
		return nil
	}
	return p.sendSignal(resumeSignal)
}

func (p *Process) sendSignal(s os.Signal) error {
	if s == nil {
		return errors.ErrUnsupported
	}
	if !p.IsRunning() {
		return nil
	}
	if err := p.os.Signal(s); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("signal process %d: %w", p.PID(), err)
	}
	return nil
}
