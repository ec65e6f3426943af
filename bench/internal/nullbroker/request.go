package nullbroker

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var errBadRequest = errors.New("bad request")

// request reads requests field by field, straight off a connection, so that
// records are passed over and never gathered. The first error sticks, and
// every number read after it is zero.
type request struct {
	r    *bufio.Reader
	left int // unread bytes of this request
	err  error

	size          int // with the length prefix
	key           kmsg.Key
	version       int16
	correlationID int32
	flexible      bool // whether lengths are varints and structs end in tagged fields
}

// next reads a request's header, up to its tagged fields.
func (q *request) next() bool {
	q.left, q.flexible = 4, false
	q.left = int(q.int32())
	q.size = 4 + q.left
	q.key, q.version, q.correlationID = kmsg.Key(q.int16()), q.int16(), q.int32()
	q.skip(q.stringLen()) // client ID
	return q.err == nil
}

func (q *request) refuse(format string, args ...any) {
	if q.err == nil {
		q.err = fmt.Errorf("%w: %s v%d: %s", errBadRequest, q.key.Name(), q.version, fmt.Sprintf(format, args...))
	}
}

// claim takes n bytes off what is left of the request.
func (q *request) claim(n int) bool {
	if n < 0 || n > q.left {
		q.refuse("a field of %d bytes where %d are left", n, q.left)
	}
	q.left -= n
	return q.err == nil
}

func (q *request) skip(n int) {
	if q.claim(n) {
		_, q.err = q.r.Discard(n)
	}
}

// take returns the next n bytes, which are valid until the next read.
func (q *request) take(n int) []byte {
	if n > readBuffer {
		q.refuse("a field of %d bytes; the limit is %d", n, readBuffer)
	}
	if q.claim(n) {
		var b []byte
		if b, q.err = q.r.Peek(n); q.err == nil {
			_, _ = q.r.Discard(n) // buffered already
			return b
		}
	}
	return make([]byte, batchHeaderSize) // zeros for the longest fixed field
}

func (q *request) int16() int16 { return int16(binary.BigEndian.Uint16(q.take(2))) }
func (q *request) int32() int32 { return int32(binary.BigEndian.Uint32(q.take(4))) }

func (q *request) uvarint() int {
	n := 0
	for shift := 0; shift < 32; shift += 7 {
		b := q.take(1)[0]
		n |= int(b&0x7f) << shift
		if b < 0x80 {
			return n
		}
	}
	q.refuse("a varint of over 5 bytes")
	return 0
}

// length reads the length of an array or of bytes. Null counts as empty.
func (q *request) length() int {
	if q.flexible {
		return max(q.uvarint()-1, 0)
	}
	return max(int(q.int32()), 0)
}

func (q *request) stringLen() int {
	if q.flexible {
		return q.length()
	}
	return max(int(q.int16()), 0)
}

func (q *request) skipTags() {
	if !q.flexible {
		return
	}
	for n := q.uvarint(); n > 0 && q.err == nil; n-- {
		q.uvarint()
		q.skip(q.uvarint())
	}
}
