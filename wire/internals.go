package wire

import "github.com/weir/weir/internal/core/spi/decl"

// internals is what weir's own packages may ask of this one beyond its API. Each method
// is beside the state that it uses, and costs no more than a call of a function.
type internals struct{}

// Internal serves weir's own packages only, and is outside the promise of compatibility.
func Internal(decl.Pass) internals { return internals{} } //nolint:revive // unexported, so that it is no part of the API
