//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	binaryVariable  = "PLAIT_FAULT_BINARY"
	tempDirVariable = "PLAIT_FAULT_TEMP_DIR"
)

// sandbox is the environment of all runs: private mount and network namespaces,
// so that no mount, link or nftables rule outlives the process or affects the host.
type sandbox struct {
	binary string
	// tempDir is a tmpfs for disk images and namespaces.
	tempDir string
	// Each of these is the reason why that kind of fault is unsupported, or nil.
	networkErr, diskErr error
}

// runInSandbox builds the server, re-executes this program in new namespaces, and
// calls work there. Without the privilege, it calls work in this process.
func runInSandbox(work func(*sandbox) int) (exitCode int, err error) {
	s := &sandbox{binary: os.Getenv(binaryVariable), tempDir: os.Getenv(tempDirVariable)}
	if s.tempDir != "" {
		if err := unix.Mount("tmpfs", s.tempDir, "tmpfs", 0, "mode=0700"); err != nil {
			return 0, fmt.Errorf("mount %s: %w", s.tempDir, err)
		}
		if _, err := runCommand("ip", "link", "set", "lo", "up"); err != nil {
			return 0, err
		}
		s.probeSupport()
		return work(s), nil
	}
	if s.binary == "" {
		if s.binary, err = buildServer(); err != nil {
			return 0, err
		}
	}
	if s.tempDir, err = os.MkdirTemp("", "plait-sandbox"); err != nil {
		return 0, err
	}
	defer os.RemoveAll(s.tempDir)
	// The child is signalled when the thread that forked it exits.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	child := exec.Command("/proc/self/exe", os.Args[1:]...)
	child.Env = append(os.Environ(), binaryVariable+"="+s.binary, tempDirVariable+"="+s.tempDir)
	child.Stdout, child.Stderr = os.Stdout, os.Stderr
	child.SysProcAttr = &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNS | unix.CLONE_NEWNET, Pdeathsig: unix.SIGKILL}
	if _, err = exec.LookPath("ip"); err == nil {
		err = child.Start()
	}
	if err != nil {
		s.networkErr = fmt.Errorf("namespaces need root and iproute2: %w", err)
		s.diskErr = s.networkErr
		return work(s), nil
	}
	if err := child.Wait(); !child.ProcessState.Exited() {
		return 0, err
	}
	return child.ProcessState.ExitCode(), nil
}

// probeSupport tests the kernel features and programs that the faults require.
func (s *sandbox) probeSupport() {
	n, err := newNetwork(s.tempDir)
	if err == nil {
		var h *host
		if h, err = n.addHost(0); err == nil {
			err = h.setDropRules("input", "ip saddr "+h.ip)
		}
	}
	s.networkErr = err
	d, err := newDisk(filepath.Join(s.tempDir, "probe"))
	if err == nil {
		_, err = exec.LookPath("fsfreeze")
		err = errors.Join(cmp.Or(err, d.shutDown()), d.remove())
	}
	s.diskErr = err
}

// checkSupport returns the reason why the sandbox cannot provide the required resources, or nil.
func (s *sandbox) checkSupport(required resources) (err error) {
	if required&networkLinks != 0 {
		err = s.networkErr
	}
	if required&ext4Disks != 0 {
		err = cmp.Or(err, s.diskErr)
	}
	return err
}
