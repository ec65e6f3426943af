package accumulator

import (
	"fmt"
	"slices"
	"strings"
)

func nameOf[T ~uint8](names []string, value T, typeName string) string {
	if int(value) < len(names) && names[value] != "" {
		return names[value]
	}
	return fmt.Sprintf("%s(%d)", typeName, uint8(value))
}

// valueOf is the inverse of nameOf.
func valueOf[T ~uint8](names []string, name, what string) (T, error) {
	if i := slices.Index(names, name); i >= 0 && name != "" {
		return T(i), nil
	}
	known := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "" })
	last := len(known) - 1
	return 0, fmt.Errorf("unknown %s %q: use %s or %s", what, name, strings.Join(known[:last], ", "), known[last])
}
