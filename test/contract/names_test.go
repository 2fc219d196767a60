package contract_test

import (
	"bytes"
	"encoding"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/srdlq/srdlq/internal/cli"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/metrics"
)

var (
	commandLine = regexp.MustCompile(`(?m)^  ([a-z][\w-]*) `)
	flagLine    = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)( \S)?`)
)

// commands returns a command, its flags, and the same of those under it, as the help shows them.
func commands(t *testing.T, path ...string) []string {
	t.Helper()
	var out bytes.Buffer
	if code := (cli.Process{Stdout: &out, Stderr: &out}).Run(t.Context(), append(path[1:len(path):len(path)], "--help")); code != 0 {
		t.Fatalf("%v: %s", path, &out)
	}
	name := strings.Join(path, " ")
	names := []string{name}
	_, help, _ := strings.Cut(out.String(), "\nUsage:")
	for section := range strings.SplitSeq(help, "\n\n") {
		switch title, body, _ := strings.Cut(section, "\n"); title {
		case "", "Examples:", "Aliases:", "Global Flags:":
		case "Flags:":
			for _, m := range flagLine.FindAllStringSubmatch(body, -1) {
				value := map[bool]string{true: " VALUE"}[m[3] != ""]
				for _, spelling := range m[1:3] {
					if spelling != "" && m[2] != "--help" {
						names = append(names, name+" "+spelling+value)
					}
				}
			}
		default:
			for _, m := range commandLine.FindAllStringSubmatch(body, -1) {
				if m[1] != "srdlq" {
					names = append(names, commands(t, append(path[:len(path):len(path)], m[1])...)...)
				}
			}
		}
	}
	return names
}

func TestCommandsAndFlags(t *testing.T) {
	t.Parallel()
	pin(t, "commands.txt", commands(t, "srdlq"))
}

func configKeys(key string, of reflect.Type) (keys []string) {
	switch {
	case of == reflect.TypeFor[config.Secret]():
		return []string{key, key + "_file"}
	case reflect.PointerTo(of).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
	case of.Kind() == reflect.Pointer:
		return configKeys(key, of.Elem())
	case of.Kind() == reflect.Slice:
		return configKeys(key+"[]", of.Elem())
	case of.Kind() == reflect.Map:
		return configKeys(key+".*", of.Elem())
	case of.Kind() == reflect.Struct:
		for field := range of.Fields() {
			if name := field.Tag.Get("yaml"); name != "" && name != "-" {
				keys = append(keys, configKeys(strings.TrimPrefix(key+"."+name, "."), field.Type)...)
			}
		}
		return keys
	}
	return []string{key}
}

func TestConfigKeys(t *testing.T) {
	t.Parallel()
	pin(t, "config.txt", configKeys("", reflect.TypeFor[config.Config]()))
}

func TestMetricsAndTheirLabels(t *testing.T) {
	t.Parallel()
	registry := prometheus.NewRegistry()
	metrics.New(metrics.Options{Config: config.Default(), Registry: registry})
	descs := make(chan *prometheus.Desc)
	go func() {
		defer close(descs)
		registry.Describe(descs)
	}()
	var names []string
	described := regexp.MustCompile(`fqName: "(srdlq_\w+)".* constLabels: \{(.*)\}, variableLabels: \{(.*)\}\}$`)
	for desc := range descs {
		if m := described.FindStringSubmatch(desc.String()); m != nil {
			names = append(names, m[1]+"{"+regexp.MustCompile(`="[^"]*"`).ReplaceAllString(m[2], "")+m[3]+"}")
		}
	}
	// A worker that counts for itself names its metric in package agent.
	walk(t, "agent", func(node ast.Node) bool {
		if literal, ok := node.(*ast.BasicLit); ok && strings.HasPrefix(literal.Value, `"srdlq_`) {
			names = append(names, strings.Trim(literal.Value, `"`))
		}
		return true
	})
	pin(t, "metrics.txt", names)
}

// walk inspects the source of one of the internal packages.
func walk(t *testing.T, name string, visit func(ast.Node) bool) {
	t.Helper()
	paths, err := filepath.Glob("../../internal/" + name + "/*.go")
	must(t, err)
	for _, path := range paths {
		if !strings.HasSuffix(path, "_test.go") {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			must(t, err)
			ast.Inspect(file, visit)
		}
	}
}

// A ServeMux cannot list its patterns, so they are read from each package's method handler.
func TestHTTPRoutes(t *testing.T) {
	t.Parallel()
	var names []string
	pattern := regexp.MustCompile(`^"((?:[A-Z]+ )?/\S+)"$`)
	for _, server := range []string{"metrics", "web"} {
		walk(t, server, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.GenDecl:
				return false
			case *ast.FuncDecl:
				return node.Name.Name == "handler"
			case *ast.BasicLit:
				if m := pattern.FindStringSubmatch(node.Value); m != nil {
					names = append(names, server+" "+m[1])
				}
			}
			return true
		})
	}
	pin(t, "routes.txt", names)
}
