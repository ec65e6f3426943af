package driver

import (
	"errors"
	"strings"

	"github.com/weir/weir/accumulator"
)

// CheckTopic says what the producer would have against a topic's name.
func CheckTopic(name string) error {
	acc, err := accumulator.New(accumulator.DefaultConfig(), Epoch)
	if err == nil {
		err = acc.Check(&accumulator.Record{Topic: name})
	}
	if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), accumulator.ErrInvalidRecord.Error()+": "))
	}
	return nil
}
