package warehouse

import (
	"cmp"
	"math"
	"math/big"
	"math/rand/v2"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func mathFunctions() map[string]function {
	ofDouble := func(f func(float64) float64) function {
		return pure("f", doubleType, func(x arguments) datum { return finite(f(x.float(0))) })
	}
	toWhole := func(f func(float64) float64) function {
		return pure("f", bigintType, func(x arguments) datum { return convert(f(x.float(0)), doubleType, bigintType) })
	}
	return map[string]function{
		"abs":          {"a", absolute},
		"floor":        toWhole(math.Floor),
		"ceil ceiling": toWhole(math.Ceil),
		"round":        {"a|i", round},
		"truncate":     {"ai", round},
		"mod":          {"aa", func(a *analyzer, _ string, x []node) node { return a.arithmetic("%", x[0], x[1]) }},
		"sign":         ofDouble(func(f float64) float64 { return float64(cmp.Compare(f, 0)) }),
		"sqrt":         ofDouble(math.Sqrt),
		"exp":          ofDouble(math.Exp),
		"ln":           ofDouble(math.Log),
		"log2":         ofDouble(math.Log2),
		"log10":        ofDouble(math.Log10),
		"pow power":    pure("ff", doubleType, func(x arguments) datum { return finite(math.Pow(x.float(0), x.float(1))) }),
		"rand random":  volatile(doubleType, func() datum { return rand.Float64() }),
	}
}

func absolute(a *analyzer, _ string, args []node) node {
	x, zero := a.cast(args[0], numericType(args[0].typ)), constant(int64(0), schema.Type{Kind: schema.TinyInt})
	return a.choose([]node{a.compare("<", x, zero)}, []node{a.arithmetic("-", zero, x), x})
}

// round is also truncate. A decimal stays exact; anything else goes through a double.
func round(a *analyzer, name string, args []node) node {
	if t := args[0].typ; t.Kind == schema.Decimal {
		return a.roundDecimal(name, args)
	}
	args[0] = a.cast(args[0], doubleType)
	whole := math.Round
	if name == "truncate" {
		whole = math.Trunc
	}
	n := a.strictCall(name, doubleType, func(x arguments) datum {
		unit := math.Pow10(int(x.intOr(1, 0)))
		return finite(whole(x.float(0)*unit) / unit)
	}, args...)
	if len(args) == 1 {
		return a.cast(n, bigintType)
	}
	return n
}

func (a *analyzer) roundDecimal(name string, args []node) node {
	from, scale := args[0].typ, 0
	if len(args) == 2 {
		scale = from.Scale
		if digits, ok := args[1].value.(int64); ok {
			scale = int(min(max(digits, 0), maxPrecision))
		}
	}
	t := decimalType(maxPrecision, scale)
	return a.strictCall(name, t, func(x arguments) datum {
		digits := min(max(x.intOr(1, 0), -maxPrecision), maxPrecision)
		unit := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(max(digits, -digits)), nil))
		if digits < 0 {
			unit.Inv(unit)
		}
		r := toRat(x[0], from)
		if r.Mul(r, unit); name == "round" {
			r.Add(r, big.NewRat(int64(r.Sign()), 2))
		}
		return fromRat(r.Quo(truncateRat(r), unit), t)
	}, args...)
}
