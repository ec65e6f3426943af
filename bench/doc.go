// Package bench holds weir's measuring tools. It exports nothing.
//
// The comparison with other producers is the command in bench/peers, a module
// of its own, so that the other clients stay out of an embedder's module graph.
package bench
