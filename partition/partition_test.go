package partition_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/partition"
)

func TestKeysHashAsInJava(t *testing.T) {
	for _, tc := range []struct {
		key      string
		hash     int32
		ofTwelve int32
	}{
		{"", 275646681, 9},
		{"a", -1563381124, 4},
		{"21", -973932308, 0},
		{"abc", 479470107, 3},
		{"1234", -1614185708, 0},
		{"kafka", -798503068, 4},
		{"foobar", -790332482, 6},
		{"a-little-bit-long-string", -985981536, 8},
		{"\xff\xfe\x80", -160726397, 3},
	} {
		if got := int32(partition.Murmur2([]byte(tc.key))); got != tc.hash {
			t.Errorf("Murmur2(%q) = %d, want %d", tc.key, got, tc.hash)
		}
		if got := partition.ByKey([]byte(tc.key), 12); got != tc.ofTwelve {
			t.Errorf("ByKey(%q, 12) = %d, want %d", tc.key, got, tc.ofTwelve)
		}
	}
}

func TestKeysOfEveryLengthLandWhereFranzGoPutsThem(t *testing.T) {
	peer := kgo.StickyKeyPartitioner(nil).ForTopic("t")
	key := []byte{}
	for i := range 300 {
		for _, count := range []int{1, 2, 7, 1000, 1<<31 - 1} {
			if got, want := partition.ByKey(key, count), peer.Partition(&kgo.Record{Key: key}, count); int(got) != want {
				t.Fatalf("ByKey(%x, %d) = %d, want %d", key, count, got, want)
			}
		}
		key = append(key, byte(i*167))
	}
}

func ExampleByKey() {
	fmt.Println(partition.ByKey([]byte("kafka"), 12))
	// Output: 4
}
