//go:build !linux

package edge

func yieldCore() {}
