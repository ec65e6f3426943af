// Package backstage gives the last release's tests its names for what is now in package decl.
package backstage

import "github.com/weir/weir/internal/core/spi/decl"

type (
	Pass = decl.Pass
	Load = decl.Load
)

var ErrNeedsBatch = decl.ErrNeedsBatch
