package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// listDeclarations returns the server's types and functions as package.Name, and its methods as package.Type.Name.
func listDeclarations(t *testing.T) map[string]bool {
	names := map[string]bool{}
	for _, layer := range []string{"http", "actors", "cluster", "raftlog"} {
		topPaths, _ := filepath.Glob(filepath.Join("../..", layer, "*.go"))
		nestedPaths, _ := filepath.Glob(filepath.Join("../..", layer, "*/*.go"))
		for _, path := range append(topPaths, nestedPaths...) {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			for node := range ast.Preorder(file) {
				switch node := node.(type) {
				case *ast.TypeSpec:
					names[file.Name.Name+"."+node.Name.Name] = true
				case *ast.FuncDecl:
					names[file.Name.Name+"."+formatReceiver(node)+node.Name.Name] = true
				}
			}
		}
	}
	return names
}

func formatReceiver(function *ast.FuncDecl) string {
	if function.Recv != nil {
		for node := range ast.Preorder(function.Recv.List[0].Type) {
			if name, ok := node.(*ast.Ident); ok {
				return name.Name + "."
			}
		}
	}
	return ""
}

func TestArchitecturePageNamesExistingCode(t *testing.T) {
	page, err := os.ReadFile("../../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	declarations, references := listDeclarations(t), regexp.MustCompile("`([a-z]+(?:\\.\\w+){1,2})`").FindAllSubmatch(page, -1)
	if len(references) == 0 {
		t.Fatal("the page has no references")
	}
	for _, match := range references {
		name := string(match[1])
		if isFileName := strings.HasPrefix(name, "raft.") || name == "node.json"; !isFileName && !declarations[name] {
			t.Errorf("docs/architecture.md names %s, which does not exist", name)
		}
	}
}
