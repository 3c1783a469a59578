package client

// watchOutput returns nil: on Windows only a write detects a closed pipe.
func watchOutput() <-chan struct{} { return nil }
