package weirtest_test

import (
	"reflect"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

// Whatever interface a user's code has for the real producer, this one must satisfy.
func TestAProducerHasEveryMethodOfTheRealOne(t *testing.T) {
	for method, want := range reflect.ValueOf(new(weir.Producer)).Methods() {
		if got := reflect.ValueOf(new(weirtest.Producer)).MethodByName(method.Name); !got.IsValid() || got.Type() != want.Type() {
			t.Errorf("it lacks %s, a %v", method.Name, want.Type())
		}
	}
}
