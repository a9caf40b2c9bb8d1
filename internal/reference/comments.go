package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
)

const module = "paddock.dev/paddock/"

// comments holds the doc comments of types and their fields, by PACKAGE.TYPE and PACKAGE.TYPE.FIELD.
type comments map[string]string

func (c comments) of(t reflect.Type, field ...string) string {
	return c[strings.Join(append([]string{t.PkgPath(), t.Name()}, field...), ".")]
}

func readComments() (comments, error) {
	paths, err := filepath.Glob("api/*/*/*.go")
	if err != nil {
		return nil, err
	}
	all := comments{}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		for _, decl := range file.Decls {
			if decl, ok := decl.(*ast.GenDecl); ok && decl.Tok == token.TYPE {
				all.add(module+filepath.Dir(path), decl)
			}
		}
	}
	return all, nil
}

func (c comments) add(pkg string, decl *ast.GenDecl) {
	for _, spec := range decl.Specs {
		spec := spec.(*ast.TypeSpec)
		name := pkg + "." + spec.Name.Name
		if c[name] = withoutMarkers(spec.Doc); spec.Doc == nil {
			c[name] = withoutMarkers(decl.Doc)
		}
		if structure, ok := spec.Type.(*ast.StructType); ok {
			for _, field := range structure.Fields.List {
				for _, ident := range field.Names {
					c[name+"."+ident.Name] = withoutMarkers(field.Doc)
				}
			}
		}
	}
}

func withoutMarkers(doc *ast.CommentGroup) string {
	lines := slices.DeleteFunc(strings.Split(doc.Text(), "\n"), func(line string) bool { return strings.HasPrefix(line, "+") })
	return prose(strings.TrimSpace(strings.Join(lines, "\n")))
}
