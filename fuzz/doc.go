// Package fuzz holds weir's fuzz targets, and no code to import.
//
// Each target checks weir against something that does not share its code: kmsg
// and franz-go's consumer for the bytes, and a naive model for the decisions.
//
// A plain "go test" runs every target on its seeds: those added in the target,
// and those in testdata/fuzz. "make fuzz" searches with each for FUZZTIME,
// 5m by default. An input that fails is written to testdata/fuzz; commit it with
// the fix, and it stays a test.
package fuzz
