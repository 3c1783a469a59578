package node

import (
	"testing"
	"time"
)

func TestIdleConnectionsOutlastThoseOfALoadBalancer(t *testing.T) {
	const googleCloudTimeout = 600 * time.Second
	if timeout := newHTTPServer(nil, nil).IdleTimeout; timeout <= googleCloudTimeout {
		t.Errorf("IdleTimeout=%v, expected more than %v", timeout, googleCloudTimeout)
	}
}
