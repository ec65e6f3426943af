package wire

import (
	"fmt"
	"slices"
)

// A Codec is a compression format, numbered as in a batch's attributes.
type Codec uint8

// The codecs that Kafka knows.
const (
	None   Codec = iota
	Gzip         // levels 1 to 9
	Snappy       // no levels
	LZ4          // levels 1 to 17
	Zstd         // levels -131072 to 22; needs Kafka 2.1 or later
)

var codecNames = [...]string{"none", "gzip", "snappy", "lz4", "zstd"}

// String returns the codec's name in compression.type.
func (c Codec) String() string {
	if int(c) < len(codecNames) {
		return codecNames[c]
	}
	return fmt.Sprintf("Codec(%d)", uint8(c))
}

// ParseCodec returns the codec that [Codec.String] calls name.
func ParseCodec(name string) (Codec, error) {
	i := slices.Index(codecNames[:], name)
	if i < 0 {
		return None, fmt.Errorf("unknown codec %q: use none, gzip, snappy, lz4 or zstd", name)
	}
	return Codec(i), nil
}

// CheckLevel reports whether the codec is known and has this level. The ranges
// are the Java client's, and 0 always means the library's default.
func (c Codec) CheckLevel(level int) error {
	var lowest, highest int
	switch c {
	case None, Snappy:
	case Gzip:
		lowest, highest = 1, 9
	case LZ4:
		lowest, highest = 1, 17
	case Zstd:
		lowest, highest = -131072, 22
	default:
		return fmt.Errorf("compression.type is %v: use none, gzip, snappy, lz4 or zstd", c)
	}
	switch {
	case level == 0 || lowest <= level && level <= highest:
		return nil
	case highest == 0:
		return fmt.Errorf("compression.level is %d, but compression.type %v has no levels", level, c)
	default:
		return fmt.Errorf("compression.level is %d: %v has levels %d to %d", level, c, lowest, highest)
	}
}
