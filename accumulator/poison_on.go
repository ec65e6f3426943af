//go:build race

package accumulator

const poisonFreedChunks = true
