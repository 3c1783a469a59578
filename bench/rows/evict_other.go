//go:build !linux

package rows

import (
	"fmt"

	"github.com/plaitlog/plait/bench/load"
)

func evictFromPageCache(string) error {
	return fmt.Errorf("%w: only Linux can drop a file from the page cache", load.ErrUnsupported)
}
