package bench

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

// ReadPayloads reads values for [Workload.Payloads], one from each line of a text.
// It leaves out empty lines, as "weir produce" does. The name is used only in errors.
func ReadPayloads(name string, in io.Reader) ([][]byte, error) {
	text, err := readText(in)
	if err != nil {
		return nil, inFile(name, err)
	}
	var payloads [][]byte
	number := 0
	for line := range bytes.SplitSeq([]byte(text), []byte{'\n'}) {
		if number++; len(line) > maxValueSize {
			return nil, inFile(name, atLine(number, fmt.Errorf("the line has %d bytes, and the limit is %d", len(line), maxValueSize)))
		}
		if len(line) > 0 {
			payloads = append(payloads, line)
		}
	}
	if len(payloads) == 0 {
		return nil, inFile(name, errors.New("the file is empty"))
	}
	return payloads, nil
}
