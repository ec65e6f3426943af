package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/wire"
)

// An object binds the keys of a JSON object to the fields of a value, so that one
// list says how it is written and how it is read. Reading passes over keys that
// the list lacks, and leaves alone the fields whose keys the file lacks.
type object []member

type member struct {
	key   string
	value any // as for json.Marshal; to be read, a pointer or a json.Unmarshaler
}

func (o object) MarshalJSON() ([]byte, error) {
	out := []byte{'{'}
	for _, m := range o {
		if o, ok := m.value.(interface{ absent() bool }); ok && o.absent() {
			continue
		}
		value, err := json.Marshal(m.value)
		if err != nil {
			return nil, err
		}
		if len(out) > 1 {
			out = append(out, ',')
		}
		out = fmt.Appendf(out, "%q:%s", m.key, value)
	}
	return append(out, '}'), nil
}

func (o object) UnmarshalJSON(data []byte) error {
	var values map[string]json.RawMessage
	if err := decode(data, &values); err != nil {
		return err
	}
	for _, m := range o {
		if value, found := values[m.key]; found {
			if err := decode(value, m.value); err != nil {
				return fmt.Errorf("%s: %w", m.key, err)
			}
		}
	}
	return nil
}

// decode is json.Unmarshal, but takes an Unmarshaler that is no pointer, and keeps
// Go's types out of the error.
func decode(data []byte, into any) error {
	if u, ok := into.(json.Unmarshaler); ok {
		return u.UnmarshalJSON(data)
	}
	switch into.(type) {
	case *int, *int64, *float64:
		if string(data) == "null" { // it would be read as 0, the best of latencies and costs
			return errors.New("it must be a number, not null")
		}
	}
	if json.Unmarshal(data, into) != nil { // the syntax has been checked
		return fmt.Errorf("%.40s is the wrong kind of value", data)
	}
	return nil
}

type list[T any] struct {
	entries *[]T
	keys    func(*T) object
}

func listOf[T any](entries *[]T, keys func(*T) object) list[T] { return list[T]{entries, keys} }

func (l list[T]) MarshalJSON() ([]byte, error) {
	objects := make([]object, len(*l.entries)) // never null
	for i := range objects {
		objects[i] = l.keys(&(*l.entries)[i])
	}
	return json.Marshal(objects)
}

func (l list[T]) UnmarshalJSON(data []byte) error {
	var values []json.RawMessage
	if err := decode(data, &values); err != nil {
		return err
	}
	for i, value := range values {
		var entry T
		if err := l.keys(&entry).UnmarshalJSON(value); err != nil {
			return fmt.Errorf("entry %d: %w", i+1, err)
		}
		*l.entries = append(*l.entries, entry)
	}
	return nil
}

// An optional is an object whose key is left out if it is nil.
type optional[T any] struct {
	value **T
	keys  func(*T) object
}

func optionalOf[T any](value **T, keys func(*T) object) optional[T] { return optional[T]{value, keys} }

func (o optional[T]) absent() bool { return *o.value == nil }

func (o optional[T]) MarshalJSON() ([]byte, error) { return o.keys(*o.value).MarshalJSON() }

func (o optional[T]) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	*o.value = new(T)
	return o.keys(*o.value).UnmarshalJSON(data)
}

// millis is a duration as a number of milliseconds.
type millis struct{ *time.Duration }

func (m millis) MarshalJSON() ([]byte, error) {
	return json.Marshal(float64(*m.Duration) / float64(time.Millisecond))
}

func (m millis) UnmarshalJSON(data []byte) error {
	var ms float64
	if err := decode(data, &ms); err != nil {
		return err
	}
	ns := math.Round(ms * float64(time.Millisecond))
	if ns < 0 || ns >= math.MaxInt64 {
		return fmt.Errorf("%v is out of range", ms)
	}
	*m.Duration = time.Duration(ns)
	return nil
}

// quoted is a number in a string, since many readers round large numbers.
type quoted struct{ n *uint64 }

func (q quoted) MarshalJSON() ([]byte, error) { return json.Marshal(strconv.FormatUint(*q.n, 10)) }

func (q quoted) UnmarshalJSON(data []byte) (err error) {
	if *q.n, err = strconv.ParseUint(jsonText(data), 10, 64); err != nil {
		return errors.New("it must be a whole number")
	}
	return nil
}

// A settingsMap is an object of texts, and never null.
type settingsMap struct{ values *map[string]string }

func (s settingsMap) MarshalJSON() ([]byte, error) {
	if len(*s.values) == 0 {
		return []byte("{}"), nil
	}
	return json.Marshal(*s.values)
}

func (s settingsMap) UnmarshalJSON(data []byte) error { return decode(data, s.values) }

type codecName struct{ codec *weir.Codec }

func (c codecName) MarshalJSON() ([]byte, error) { return json.Marshal(c.codec.String()) }

func (c codecName) UnmarshalJSON(data []byte) (err error) {
	*c.codec, err = wire.ParseCodec(jsonText(data))
	return err
}

// reasonCounts is an object with a count under each reason's name.
type reasonCounts struct{ counts *map[weir.Reason]int64 }

func (r reasonCounts) MarshalJSON() ([]byte, error) {
	named := map[string]int64{}
	for reason, n := range *r.counts {
		named[reason.String()] = n
	}
	return json.Marshal(named)
}

func (r reasonCounts) UnmarshalJSON(data []byte) error {
	var named map[string]int64
	if err := decode(data, &named); err != nil {
		return err
	}
	*r.counts = map[weir.Reason]int64{}
	for name, n := range named {
		var reason weir.Reason
		if reason.UnmarshalText([]byte(name)) != nil {
			return fmt.Errorf("%.200s has a reason that this release does not know", data)
		}
		(*r.counts)[reason] = n
	}
	return nil
}
