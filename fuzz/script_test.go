package fuzz

import (
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/wire"
)

// A script turns a fuzzer's bytes into choices. Once they run out, every choice is the first.
type script []byte

// addScripts seeds f with random scripts of many lengths, the same ones each time.
func addScripts(f *testing.F, count, longest int) {
	f.Helper()
	random := rand.NewChaCha8([32]byte{})
	for i := range count {
		seed := make([]byte, longest*(i+1)/count)
		_, _ = random.Read(seed) // it never fails
		f.Add(seed)
	}
}

// below returns a number less than n, which is at most 256.
func (s *script) below(n int) int {
	if len(*s) == 0 {
		return 0
	}
	choice := int((*s)[0]) % n
	*s = (*s)[1:]
	return choice
}

func (s *script) yes() bool { return s.below(2) == 1 }

func oneOf[T any](s *script, choices ...T) T { return choices[s.below(len(choices))] }

// field returns nil, or bytes of a length near one where its varint grows or a chunk ends.
func (s *script) field() []byte {
	size := oneOf(s, -1, -1, 0, 0, 1, 1, 5, 5, 20, 20, 50, 50, 50, 240, 240, 8180)
	if size < 0 {
		return nil
	}
	if size > 1 {
		size += s.below(20)
	}
	field, first := make([]byte, size), s.below(256)
	for i := range field {
		field[i] = byte(first + i)
	}
	return field
}

type sample struct {
	key, value []byte
	headers    []wire.Header
	timestamp  int64
}

func (s *script) sample() sample {
	r := sample{key: s.field(), value: s.field(), timestamp: int64(s.below(128)) << oneOf(s, 0, 0, 0, 0, 7, 25, 55)}
	for range oneOf(s, 0, 0, 0, 1, 3) {
		r.headers = append(r.headers, wire.Header{Key: string(s.field()), Value: s.field()})
	}
	return r
}

// size is by kmsg, for the record at this index of a batch that starts at this time.
func (r *sample) size(index int, baseTimestamp int64) int {
	ref := kmsg.Record{TimestampDelta64: r.timestamp - baseTimestamp, OffsetDelta: int32(index), Key: r.key, Value: r.value}
	for _, h := range r.headers {
		ref.Headers = append(ref.Headers, kmsg.Header{Key: h.Key, Value: h.Value})
	}
	ref.Length = int32(len(ref.AppendTo(nil)) - 1)
	return len(ref.AppendTo(nil))
}
