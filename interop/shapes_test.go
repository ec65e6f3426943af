//go:build interop

package interop

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/weir/weir"
)

// everyShape returns records of every form that the encoding tells apart.
func everyShape() []weir.Record {
	var records []weir.Record
	nilEmptySome := [][]byte{nil, {}, []byte("\x00some\xff")}
	for _, key := range nilEmptySome {
		for _, value := range nilEmptySome {
			records = append(records, weir.Record{Key: key, Value: value})
		}
	}

	manyHeaders := make([]weir.Header, 200) // their count takes two bytes
	for i := range manyHeaders {
		manyHeaders[i] = weir.Header{Key: "h" + strconv.Itoa(i), Value: noise(i)}
	}
	for _, headers := range [][]weir.Header{
		{},
		{{Key: "nil"}, {Key: "empty", Value: []byte{}}},
		{{Key: ""}, {Key: "", Value: []byte("no name")}},
		{{Key: "again", Value: []byte("2")}, {Key: "again", Value: []byte("1")}, {Key: "again"}},
		{{Key: "clé-键", Value: noise(70_000)}},
		manyHeaders,
	} {
		records = append(records, weir.Record{Headers: headers})
	}

	// A broker refuses timestamps more than an hour ahead, and none in the past.
	now := time.Now()
	for _, timestamp := range []time.Time{
		now, now.Add(-time.Millisecond), now.Add(30 * time.Minute), time.UnixMilli(0), now,
		time.UnixMilli(1), now.AddDate(-20, 0, 0), {}, now.Add(999 * time.Microsecond),
	} {
		records = append(records, weir.Record{Value: []byte("when"), Timestamp: timestamp})
	}

	// Sizes around the steps of a varint, of weir's chunks and of the codecs' blocks.
	for _, size := range []int{64, 256, 8 << 10, 32 << 10, 64 << 10} {
		for _, n := range []int{size - 1, size, size + 1} {
			records = append(records, weir.Record{Key: noise(n)}, weir.Record{Value: prose(n)})
		}
	}
	return append(records, weir.Record{Value: noise(1_000_000)}, weir.Record{Value: prose(1_040_000)})
}

// numbered returns n small records, every third without a key.
func numbered(n int) []weir.Record {
	records := make([]weir.Record, n)
	for i := range records {
		records[i].Value = fmt.Appendf(nil, "record %d", i)
		if i%3 != 0 {
			records[i].Key = fmt.Appendf(nil, "k%d", i%101)
		}
	}
	return records
}

// noise returns n bytes that no codec shrinks.
func noise(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(n), byte(n >> 8)}).Read(b) // it never fails
	return b
}

// prose returns n bytes that every codec shrinks, with matches near and far.
func prose(n int) []byte {
	words := bytes.Fields([]byte("a weir holds back the river until there is enough of it to let go at once"))
	random := rand.New(rand.NewPCG(uint64(n), 0))
	var b []byte
	for len(b) < n {
		b = append(append(b, words[random.IntN(len(words))]...), ' ')
	}
	return b[:n]
}
