//go:build !linux

package node

func raiseTimerSlack() {}
