package partition_test

import (
	"fmt"
	"testing"

	"github.com/weir/weir/partition"
)

func TestEachBuiltinPlacesKeysAsItsClientDoes(t *testing.T) {
	const free, next = partition.Any, partition.Next
	keys := [][]byte{nil, {}, []byte("a"), []byte("21"), []byte("abc"), []byte("1234"), []byte("foobar"), {0xff, 0xfe, 0x80}}
	for name, want := range map[string][]int32{
		"murmur2_random":    {free, 9, 4, 0, 3, 0, 6, 3},
		"murmur2":           {9, 9, 4, 0, 3, 0, 6, 3},
		"consistent_random": {free, free, 3, 4, 6, 7, 5, 8},
		"consistent":        {0, 0, 3, 4, 6, 7, 5, 8},
		"fnv1a_random":      {free, 3, 0, 0, 11, 3, 0, 4},
		"fnv1a":             {3, 3, 0, 0, 11, 3, 0, 4},
		"random":            {free, free, free, free, free, free, free, free},
		"round_robin":       {next, next, next, next, next, next, next, next},
	} {
		p, err := partition.Parse(name)
		if err != nil || fmt.Sprint(p) != name {
			t.Fatalf("Parse(%q) = %v, %v", name, p, err)
		}
		for i, key := range keys {
			if got := p.Partition("t", key, 12); got != want[i] {
				t.Errorf("%s puts %#v on %d, want %d", name, key, got, want[i])
			}
		}
	}
}

func ExampleFunc() {
	// One customer has partition 0 to itself.
	byCustomer := partition.Func(func(topic string, key []byte, count int) int32 {
		switch {
		case key == nil:
			return partition.Any
		case string(key) == "acme" || count == 1:
			return 0
		}
		return 1 + partition.Java.Partition(topic, key, count-1)
	})
	fmt.Println(byCustomer.Partition("orders", []byte("acme"), 13), byCustomer.Partition("orders", []byte("kafka"), 13))
	// Output: 0 5
}
