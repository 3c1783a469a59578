//go:build !unix

package localcluster

import "os"

var terminateSignal, pauseSignal, resumeSignal os.Signal
