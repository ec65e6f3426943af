package send

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/lines"
)

// A failedFile keeps undelivered lines. A nil one drops them.
type failedFile struct {
	path    string
	movedTo string // where an earlier file of that name went, if there was one
	format  lines.Format

	mu     sync.Mutex // guards all below; the reader and the callbacks both write
	file   *os.File
	writer *lines.Writer
	line   []byte
}

// KeepFailedIn has the job keep its undelivered lines in the file at path. Its
// Config, Inputs and Format must be final.
func (j *Job) KeepFailedIn(path string) (err error) {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() && j.Config.TransactionalID != "" {
		return errors.New("with a transactional.id it must be a plain file, since a commit empties it")
	}
	j.failed, err = createFailedFile(path, j.Format, j.Inputs)
	return err
}

// createFailedFile starts the file at path, which must not be among the inputs.
// What path holds already may be the only copy of an earlier run's lines, so a
// plain file is moved aside, and anything else is appended to.
func createFailedFile(path string, format lines.Format, inputs []Input) (*failedFile, error) {
	if info, err := os.Stat(path); err == nil {
		for _, in := range inputs {
			if in.isFile() && os.SameFile(info, in.info) {
				return nil, fmt.Errorf("%s is also an input; failed lines need a file of their own", path)
			}
		}
	}
	movedTo, err := moveAside(path)
	if err != nil {
		return nil, fmt.Errorf("cannot move the earlier %s aside: %w", path, err)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", path, withoutPath(err))
	}
	return &failedFile{path: path, movedTo: movedTo, format: format, file: file, writer: lines.NewWriter(file, format)}, nil
}

// moveAside renames a plain file with content to the first free path.N.
func moveAside(path string) (string, error) {
	if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		for n := 1; ; n++ {
			free := fmt.Sprintf("%s.%d", path, n)
			if _, err := os.Lstat(free); errors.Is(err, fs.ErrNotExist) {
				return free, os.Rename(path, free)
			} else if err != nil {
				return "", err
			}
		}
	}
	return "", nil
}

func (f *failedFile) keep(r weir.Record) {
	if f == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.line = f.format.Join(f.line[:0], r.Key, r.Value)
	f.writer.Write(f.line)
}

func (f *failedFile) keepSpool(line *lines.Spool) {
	if f == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.writer.WriteSpool(line)
}

func (f *failedFile) flush() error {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.explain(f.writer.Flush())
}

func (f *failedFile) close() error {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.explain(cmp.Or(f.writer.Close(), f.file.Close()))
}

// discard empties the file and closes it.
func (f *failedFile) discard() error {
	if f == nil {
		return nil
	}
	_ = f.close() // what could not be written is not needed
	if err := os.Truncate(f.path, 0); err != nil {
		return fmt.Errorf("%s holds lines that were delivered, and cannot be emptied: %w", f.path, withoutPath(err))
	}
	return nil
}

func (f *failedFile) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("not every failed line is kept in %s: %w", f.path, err)
}
