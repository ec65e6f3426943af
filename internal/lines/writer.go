package lines

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

// A Writer writes lines from a Reader so that a Reader of the same Format gives
// them back unchanged. Three kinds of line need care:
//
//   - Text that ends in CR is ended with CRLF, so that its own CR survives.
//   - Text that starts the output with a byte order mark gets another in front.
//   - A line that ends in the start of its delimiter ("a\n" under "\n\n") would
//     be cut short if the delimiter followed. Only the end of an input gives
//     such a line, and it is held back to end the output in the same way.
//
// The first error sticks, and Flush and Close return it.
type Writer struct {
	out     *bufio.Writer
	format  Format
	started bool
	last    Spool // the line that is held back
	altered int   // further such lines, for which there is no place
	err     error
}

// NewWriter returns a Writer that buffers what it writes to dst.
func NewWriter(dst io.Writer, format Format) *Writer {
	return &Writer{out: bufio.NewWriterSize(dst, readSize), format: format}
}

// Write writes one line.
func (w *Writer) Write(line []byte) {
	if w.err == nil {
		w.err = w.write(io.NewSectionReader(bytes.NewReader(line), 0, int64(len(line))))
	}
}

// WriteSpool writes the line that s has collected.
func (w *Writer) WriteSpool(s *Spool) {
	if w.err != nil {
		return
	}
	line, err := s.Line()
	if err == nil {
		err = w.write(line)
	}
	w.err = err
}

func (w *Writer) write(line *io.SectionReader) error {
	terminator := w.format.Terminator()
	head, tail, err := ends(line, longestMark, len(terminator))
	if err != nil {
		return err
	}
	prefix := ""
	switch {
	case w.format.text():
		if _, marked := findMark(head); marked && !w.started {
			prefix = utf8Mark
		}
		if bytes.HasSuffix(tail, []byte{'\r'}) {
			terminator = []byte("\r\n")
		}
	case bytes.Index(append(tail, terminator...), terminator) < len(tail):
		if w.last.size == 0 {
			_, err := io.Copy(&w.last, line)
			return err
		}
		w.altered++
	}
	w.started = true
	_, _ = w.out.WriteString(prefix) // an error of out comes back from its last write
	if _, err := io.Copy(w.out, line); err != nil {
		return err
	}
	_, err = w.out.Write(terminator)
	return err
}

// ends returns up to nHead bytes of the start of line, and nTail of its end.
func ends(line *io.SectionReader, nHead, nTail int) (head, tail []byte, err error) {
	size := line.Size()
	if size == 0 {
		return nil, nil, nil
	}
	head, tail = make([]byte, min(size, int64(nHead))), make([]byte, min(size, int64(nTail)))
	_, headErr := line.ReadAt(head, 0)
	_, tailErr := line.ReadAt(tail, size-int64(len(tail)))
	return head, tail, errors.Join(headErr, tailErr)
}

// Flush writes out what is buffered.
func (w *Writer) Flush() error {
	if err := w.out.Flush(); w.err == nil {
		w.err = err
	}
	return w.err
}

// Close writes the line that was held back, and flushes. It leaves dst open.
func (w *Writer) Close() error {
	defer w.last.Discard()
	if line, err := w.last.Line(); err == nil && w.err == nil {
		_, w.err = io.Copy(w.out, line)
	}
	if err := w.Flush(); err != nil {
		return err
	}
	if w.altered > 0 {
		return fmt.Errorf("%d line(s) end in part of the delimiter, and will be cut differently when read again", w.altered)
	}
	return nil
}
