package warehouse

import (
	"slices"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func arrayFunctions() map[string]function {
	return map[string]function{
		"array_length cardinality": {"a", func(a *analyzer, name string, args []node) node {
			elementType(name, args)
			return a.strictCall(name, intType, func(x arguments) datum {
				items, _ := schema.SplitArray(x.str(0))
				return int64(len(items))
			}, args...)
		}},
		// Unlike =, it finds NULL equal to NULL.
		"array_remove": {"aa", func(a *analyzer, name string, args []node) node {
			t := elementType(name, args)
			return a.apply(name+" "+t.String(), args[0].typ, func(x []datum) datum {
				if x[0] == nil {
					return nil
				}
				items, _ := schema.Elements(x[0].(string))
				unwanted := toValue(x[1], t)
				return schema.ArrayOf(slices.DeleteFunc(items, func(v schema.Value) bool { return v == unwanted }), t).Text
			}, args[0], a.cast(args[1], t))
		}},
	}
}

func elementType(name string, args []node) schema.Type {
	if args[0].typ.Kind != schema.Array {
		panic(noSuchFunction(name, args))
	}
	return *args[0].typ.Elem
}
