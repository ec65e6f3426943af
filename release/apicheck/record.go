package main

import (
	"bytes"
	"fmt"
	"go/constant"
	"go/format"
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/txtar"
)

const preamble = `The public API, with the parts of internal packages that it exposes.
"make api-record" writes this file, and "make api-check" holds the code to it.

`

// isHatch reports whether an object is a function or method that is left out, with all that only it
// reaches. It is called Internal and its argument is of an internal type, so no other module can call it.
func isHatch(object types.Object) bool {
	f, ok := object.(*types.Func)
	return ok && f.Name() == "Internal" && f.Signature().Params().Len() == 1 &&
		strings.Contains(f.Signature().Params().At(0).Type().String(), "/internal/")
}

// compilersName matches what the compiler calls a result that has no name.
var compilersName = regexp.MustCompile(`#rv\d+ `)

// A recorder writes Go declarations, without bodies, for all that users can reach.
type recorder struct {
	*module
	stubs map[*types.Package]*stub
}

type stub struct {
	imports      map[string]bool
	declarations map[string]string // by name
}

func record(m *module) ([]byte, error) {
	r := recorder{m, map[*types.Package]*stub{}}
	for _, pkg := range m.public {
		r.stub(pkg)
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() && !isHatch(object) {
				r.declare(object)
			}
		}
	}
	archive := txtar.Archive{Comment: []byte(preamble)}
	for pkg, s := range r.stubs {
		source := fmt.Appendf(nil, "package %s\n\n", pkg.Name())
		for _, path := range slices.Sorted(maps.Keys(s.imports)) {
			source = fmt.Appendf(source, "import %q\n", path)
		}
		for _, name := range slices.Sorted(maps.Keys(s.declarations)) {
			source = fmt.Appendln(source, s.declarations[name])
		}
		source, err := format.Source(source)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", pkg.Path(), err)
		}
		archive.Files = append(archive.Files, txtar.File{Name: pkg.Path(), Data: source})
	}
	slices.SortFunc(archive.Files, func(a, b txtar.File) int { return strings.Compare(a.Name, b.Name) })
	return txtar.Format(&archive), nil
}

func (r recorder) stub(pkg *types.Package) *stub {
	if r.stubs[pkg] == nil {
		r.stubs[pkg] = &stub{map[string]bool{}, map[string]string{}}
	}
	return r.stubs[pkg]
}

func (r recorder) declare(object types.Object) {
	pkg, name := object.Pkg(), object.Name()
	if !r.holds(pkg) {
		return
	}
	declarations := r.stub(pkg).declarations
	if _, seen := declarations[name]; seen {
		return
	}
	declarations[name] = "" // a type may refer to itself

	var text string
	switch object := object.(type) {
	case *types.Const:
		kind, value := r.spell(pkg, object.Type()), object.Val().ExactString()
		if strings.HasPrefix(kind, "untyped ") {
			kind = ""
		}
		if object.Val().Kind() == constant.Float {
			value = strings.Replace(value, "/", ".0/", 1) // it is a fraction
		}
		text = fmt.Sprintf("const %s %s = %s", name, kind, value)
	case *types.Var:
		text = fmt.Sprintf("var %s %s", name, r.spell(pkg, object.Type()))
	case *types.Func:
		text = "func " + name + r.signature(pkg, object)
		if object.Signature().TypeParams() != nil {
			text += " {}" // the type checker insists
		}
	case *types.TypeName:
		switch t := object.Type().(type) {
		case *types.Alias:
			text = fmt.Sprintf("type %s = %s", r.spell(pkg, t), r.spell(pkg, t.Rhs()))
		case *types.Named:
			text = fmt.Sprintf("type %s %s%s", r.spell(pkg, t), r.definition(pkg, t.Underlying()), r.methods(pkg, t))
		}
	}
	declarations[name] = text
}

// definition keeps of unexported fields and methods only what shows from outside:
// that there are some, and whether they can be compared.
func (r recorder) definition(pkg *types.Package, t types.Type) string {
	var lines bytes.Buffer
	switch t := t.(type) {
	case *types.Struct:
		hidden := false
		for i := range t.NumFields() {
			switch field := t.Field(i); {
			case field.Embedded():
				fmt.Fprintln(&lines, r.spell(pkg, field.Type()))
			case !field.Exported():
				hidden = true
			case t.Tag(i) != "":
				fmt.Fprintf(&lines, "%s %s %#q\n", field.Name(), r.spell(pkg, field.Type()), t.Tag(i))
			default:
				fmt.Fprintln(&lines, field.Name(), r.spell(pkg, field.Type()))
			}
		}
		if hidden && types.Comparable(t) {
			fmt.Fprintln(&lines, "_ int // unexported fields")
		} else if hidden {
			fmt.Fprintln(&lines, "_ func() // unexported fields; not comparable")
		}
		return "struct {\n" + lines.String() + "}"
	case *types.Interface:
		for embedded := range t.EmbeddedTypes() {
			fmt.Fprintln(&lines, r.spell(pkg, embedded))
		}
		for method := range t.ExplicitMethods() {
			fmt.Fprintln(&lines, method.Name()+r.signature(pkg, method))
		}
		return "interface {\n" + lines.String() + "}"
	}
	return r.spell(pkg, t)
}

func (r recorder) methods(pkg *types.Package, t *types.Named) (text string) {
	byName := func(a, b *types.Func) int { return strings.Compare(a.Name(), b.Name()) }
	for _, method := range slices.SortedFunc(t.Methods(), byName) {
		if (method.Exported() || seals(method)) && !isHatch(method) {
			text += fmt.Sprintf("\nfunc (%s) %s%s", r.spell(pkg, method.Signature().Recv().Type()), method.Name(), r.signature(pkg, method))
		}
	}
	return text
}

// seals reports whether an exported interface of the method's package asks for it.
func seals(method *types.Func) bool {
	scope := method.Pkg().Scope()
	return slices.ContainsFunc(scope.Names(), func(name string) bool {
		object := scope.Lookup(name)
		wanted, _, _ := types.LookupFieldOrMethod(object.Type(), false, method.Pkg(), method.Name())
		return object.Exported() && types.IsInterface(object.Type()) && wanted != nil
	})
}

func (r recorder) signature(pkg *types.Package, f *types.Func) string {
	if !f.Exported() {
		return "()"
	}
	return compilersName.ReplaceAllString(strings.TrimPrefix(r.spell(pkg, f.Type()), "func"), "")
}

// spell returns a type as pkg would write it, and declares the types that it names.
func (r recorder) spell(pkg *types.Package, t types.Type) string {
	r.reach(t)
	return types.TypeString(t, func(other *types.Package) string {
		if other == pkg {
			return ""
		}
		r.stub(pkg).imports[other.Path()] = true
		return other.Name()
	})
}

func (r recorder) reach(t types.Type) {
	switch t := t.(type) {
	case interface { // a defined type or an alias
		Obj() *types.TypeName
		TypeArgs() *types.TypeList
	}:
		r.declare(t.Obj())
		for argument := range t.TypeArgs().Types() {
			r.reach(argument)
		}
	case *types.Map:
		r.reach(t.Key())
		r.reach(t.Elem())
	case interface{ Elem() types.Type }:
		r.reach(t.Elem())
	case *types.Signature:
		for parameter := range t.TypeParams().TypeParams() {
			r.reach(parameter.Constraint())
		}
		for _, v := range slices.AppendSeq(slices.Collect(t.Params().Variables()), t.Results().Variables()) {
			r.reach(v.Type())
		}
	case *types.Struct:
		for field := range t.Fields() {
			r.reach(field.Type())
		}
	case *types.Interface:
		for method := range t.Methods() {
			r.reach(method.Type())
		}
	}
}
