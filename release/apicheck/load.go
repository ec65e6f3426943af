package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/txtar"
)

// notPublic matches the folders whose packages carry no promise.
var notPublic = regexp.MustCompile(`^/(examples|fuzz|interop)(/|$)|/internal(/|$)`)

type module struct {
	path     string
	public   []*types.Package
	compiled types.Importer
}

func load(dir string) (*module, error) {
	list := func(args ...string) (string, error) {
		cmd := exec.Command("go", append([]string{"list"}, args...)...)
		cmd.Dir, cmd.Stderr = dir, os.Stderr
		out, err := cmd.Output()
		if err != nil {
			err = fmt.Errorf("%v: %w", cmd, err)
		}
		return strings.TrimSpace(string(out)), err
	}
	path, pathErr := list("-m")
	libraries, err := list("-f", `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`, "./...")
	if err := errors.Join(pathErr, err); err != nil {
		return nil, err
	}
	m := &module{path: path}
	m.compiled = importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		file, err := list("-export", "-f", "{{.Export}}", path)
		if err != nil {
			return nil, err
		}
		return os.Open(file)
	})
	for library := range strings.FieldsSeq(libraries) {
		if notPublic.MatchString(strings.TrimPrefix(library, m.path)) {
			continue
		}
		pkg, err := m.compiled.Import(library)
		if err != nil {
			return nil, err
		}
		m.public = append(m.public, pkg)
	}
	return m, nil
}

func (m *module) holds(pkg *types.Package) bool {
	return pkg != nil && strings.HasPrefix(pkg.Path()+"/", m.path+"/")
}

// read type-checks a record.
func (m *module) read(text []byte) (*apidiff.Module, error) {
	r := reader{m.compiled, map[string][]byte{}, map[string]*types.Package{}}
	files := txtar.Parse(text).Files
	if len(files) == 0 {
		return nil, errors.New("the record holds no package")
	}
	for _, file := range files {
		r.sources[file.Name] = file.Data
	}
	api := &apidiff.Module{Path: m.path}
	for _, file := range files {
		pkg, err := r.Import(file.Name)
		if err != nil {
			return nil, err
		}
		api.Packages = append(api.Packages, pkg)
	}
	return api, nil
}

// A reader imports the packages of a record, and others as they are compiled now.
type reader struct {
	others  types.Importer
	sources map[string][]byte
	checked map[string]*types.Package
}

func (r reader) Import(path string) (*types.Package, error) {
	if r.sources[path] == nil {
		return r.others.Import(path)
	}
	if pkg := r.checked[path]; pkg != nil {
		return pkg, nil
	}
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, path, r.sources[path], 0)
	if err != nil {
		return nil, err
	}
	checker := types.Config{Importer: r, IgnoreFuncBodies: true}
	r.checked[path], err = checker.Check(path, positions, []*ast.File{file}, nil)
	return r.checked[path], err
}
