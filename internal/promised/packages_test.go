package promised

import (
	"go/types"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

const module = "github.com/binlogd/binlogd/"

func load(t *testing.T, mode packages.LoadMode, patterns ...string) []*packages.Package {
	t.Helper()
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | mode, Dir: "../.."}, patterns...)
	if err != nil || packages.PrintErrors(loaded) > 0 || len(loaded) == 0 {
		t.Fatalf("loading %s: %v", patterns, err)
	}
	return loaded
}

// layers lists the packages from the bottom up. One may import those of its own layer
// and below, and a folder's own internal packages stand with it.
var layers = [][]string{
	{"internal/bucketurl", "internal/charset", "internal/codec", "internal/filename", "internal/pause", "internal/pemfile", "internal/printable", "internal/promised",
		"internal/release", "internal/statefile", "internal/statement", "internal/tablematch", "internal/wire"},
	{"protocol"},
	{"internal/binlogtest", "internal/craft", "internal/describe", "internal/gtidset", "internal/piecewise", "internal/rows", "internal/upstream"},
	{"binlogstore"},
	{"internal/point", "internal/retention", "internal/status", "internal/walk"},
	{"server", "internal/flashback", "internal/follower", "internal/hosting", "internal/listing", "internal/search", "internal/web"},
	{"internal/node", "internal/restore"},
	{"cmd"},
}

// confined gives the only folders that may import a library.
var confined = map[string][]string{
	"github.com/spf13":          {"cmd"},
	"github.com/minio":          {"binlogstore/internal/objects", "internal/bucketurl", "integration", "internal/harness"},
	"github.com/dolthub/vitess": {"server", "internal/upstream"},
}

func within(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(strings.TrimPrefix(path, module)+"/", folder+"/") })
}

func layerOf(path string) int {
	return slices.IndexFunc(layers, func(folders []string) bool { return within(path, folders) })
}

func TestImportsPointOneWay(t *testing.T) {
	for _, p := range load(t, packages.NeedImports, "./...") {
		// The harness judges binlogd from outside, so it may share no code with it.
		outside := within(p.PkgPath, []string{"integration", "internal/harness"})
		if layerOf(p.PkgPath) < 0 && !outside {
			t.Errorf("%s is in no layer", p.PkgPath)
		}
		for imported := range p.Imports {
			if within(imported, []string{"internal/harness"}) && !outside {
				t.Errorf("%s imports the harness, which is for tests alone", p.PkgPath)
			}
			if strings.HasPrefix(imported, module) && layerOf(imported) > layerOf(p.PkgPath) {
				t.Errorf("%s imports %s, which is above it", p.PkgPath, imported)
			}
			for library, users := range confined {
				if within(imported, []string{library}) && !within(p.PkgPath, users) {
					t.Errorf("%s imports %s, which is for %s alone", p.PkgPath, imported, users)
				}
			}
		}
	}
}

func TestPromisedGoNames(t *testing.T) {
	var public, names []string
	for _, p := range load(t, packages.NeedFiles, "./...") {
		if p.Name != "main" && !strings.Contains(p.PkgPath, "/internal/") && !within(p.PkgPath, []string{"integration"}) {
			public = append(public, p.PkgPath)
		}
	}
	for _, p := range load(t, packages.NeedTypes, public...) {
		for _, name := range p.Types.Scope().Names() {
			names = append(names, describe(p.Name+".", p.Types.Scope().Lookup(name))...)
		}
	}
	for _, name := range names {
		if strings.Contains(name, "vitess") {
			t.Errorf("%s shows a type of vitess", name)
		}
	}
	Hold(t, "go", names)
}

// describe gives a line for an exported object, and one for each of its fields and methods.
func describe(prefix string, object types.Object) (lines []string) {
	if !object.Exported() {
		return nil
	}
	name := prefix + object.Name()
	named, isNamed := object.Type().(*types.Named)
	if _, isType := object.(*types.TypeName); !isType || !isNamed {
		return []string{name + " " + spell(object.Type())}
	}
	for method := range named.Methods() {
		lines = append(lines, describe(name+".", method)...)
	}
	record, isRecord := named.Underlying().(*types.Struct)
	if !isRecord {
		return append(lines, name+" "+spell(named.Underlying()))
	}
	for field := range record.Fields() {
		lines = append(lines, describe(name+".", field)...)
	}
	return append(lines, name+" struct")
}

// spell leaves out the names of parameters, on which no program depends.
func spell(t types.Type) string {
	if signature, ok := t.(*types.Signature); ok {
		unnamed := func(tuple *types.Tuple) *types.Tuple {
			var variables []*types.Var
			for v := range tuple.Variables() {
				variables = append(variables, types.NewParam(0, nil, "", v.Type()))
			}
			return types.NewTuple(variables...)
		}
		t = types.NewSignatureType(nil, nil, nil, unnamed(signature.Params()), unnamed(signature.Results()), signature.Variadic())
	}
	return types.TypeString(t, func(p *types.Package) string {
		if strings.HasPrefix(p.Path(), module) {
			return p.Name()
		}
		return p.Path()
	})
}
