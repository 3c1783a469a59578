package consensus

import (
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

// raftLogSink passes raft's log to slog at debug level, each message at most once a
// second. Raft reports every failed heartbeat to a node that is down as an error.
type raftLogSink struct{ lastLogged sync.Map }

func newRaftLogger() hclog.Logger {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	logger.RegisterSink(&raftLogSink{})
	return logger
}

func (s *raftLogSink) Accept(_ string, level hclog.Level, message string, args ...any) {
	if level >= hclog.Info && getAge(&s.lastLogged, message) >= time.Second {
		s.lastLogged.Store(message, time.Now())
		slog.Debug("raft: "+message, args...)
	}
}
