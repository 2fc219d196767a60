package schema

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func decimal(precision, scale int) Type {
	return Type{Kind: Decimal, Precision: precision, Scale: scale}
}

func arrayOf(elem Type) Type { return Type{Kind: Array, Elem: &elem} }

func TestVersionsReadBackAsPrinted(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]Version{"3.1": V31, "3.3": V33, "3.5": V35, "4.2": V42} {
		if got, err := ParseVersion(text); got != want || err != nil || got.String() != text {
			t.Errorf("ParseVersion(%q) = %s, %v", text, got, err)
		}
	}
	if _, err := ParseVersion("3.2"); err == nil || !strings.Contains(err.Error(), "[3.1 3.3 3.5 4.2]") {
		t.Errorf("an unknown version gives %v, want the list of known ones", err)
	}
}

func TestTypesPrintInEachForm(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		typ  Type
		want []string
	}{
		{Type{Kind: Boolean}, []string{"BOOLEAN", "boolean", "tinyint", "tinyint(1)"}},
		{Type{Kind: Int}, []string{"INT", "int", "int", "int(11)"}},
		{Type{Kind: LargeInt}, []string{"LARGEINT", "largeint", "bigint unsigned", "bigint(20) unsigned"}},
		{Type{Kind: Varchar, Length: 10}, []string{"VARCHAR(10)", "varchar(10)", "varchar", "varchar(10)"}},
		{decimal(10, 2), []string{"DECIMAL64(10, 2)", "decimal(10,2)", "decimal", "decimal(10,2)"}},
		{decimal(19, 0), []string{"DECIMAL128(19, 0)", "decimal(19,0)", "decimal", "decimal(19,0)"}},
		{arrayOf(Type{Kind: Int}), []string{"ARRAY<INT>", "array<int>", "array", "array<int(11)>"}},
	} {
		got := []string{tc.typ.String(), tc.typ.SQL(), tc.typ.DataType(), tc.typ.ColumnType()}
		if diff := cmp.Diff(tc.want, got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
}

func TestCastGivesCanonicalTextOrNull(t *testing.T) {
	t.Parallel()
	const null = "NULL"
	for _, tc := range []struct {
		to    Type
		cases map[string]string
	}{
		{Type{Kind: Boolean}, map[string]string{"TRUE": "1", "\tfalse\n": "0", "-7": "1", "0": "0", "1.5": null, "yes": null, "": null}},
		{Type{Kind: TinyInt}, map[string]string{"\t+07\n": "7", "-128": "-128", "128": null, "1.5": null, "1e2": null, "0x1": null, "1_0": null, "": null}},
		{Type{Kind: BigInt}, map[string]string{"9223372036854775807": "9223372036854775807", "9223372036854775808": null}},
		{Type{Kind: LargeInt}, map[string]string{
			"-170141183460469231731687303715884105728": "-170141183460469231731687303715884105728",
			"170141183460469231731687303715884105728":  null,
		}},
		{Type{Kind: Float}, map[string]string{"0.1": "0.1", "16777217": "16777216", "1e39": null}},
		{Type{Kind: Double}, map[string]string{"1.50": "1.5", ".5e1": "5", "1e16": "1e+16", "nan": null, "inf": null, "0x1p2": null, "1e": null}},
		{decimal(4, 2), map[string]string{
			"1": "1.00", "-.005": "-0.01", "-0.004": "0.00", "9.999": "10.00", "1.2e1": "12.00", "1e-99": "0.00", "0e99": "0.00",
			"12345.6": "12345.60", "1e16": null, "9999999999999999.999": null, "1,5": null, ".": null,
		}},
		{Type{Kind: Date}, map[string]string{
			"2024-02-29": "2024-02-29", "2024/1/2 10:00:00": "2024-01-02", "20240131": "2024-01-31", "69-1-1": "2069-01-01", "700101": "1970-01-01",
			"2023-02-29": null, "0000-00-00": null, "2024-01": null, "2024 01 02": null, "1700000000": null, "": null,
		}},
		{Type{Kind: DateTime}, map[string]string{
			"2024-01-31": "2024-01-31 00:00:00", "20240131101500": "2024-01-31 10:15:00", "2024-01-31T10:15:00+08:00": "2024-01-31 10:15:00",
			"2024-01-31T10:15:00.25Z": "2024-01-31 10:15:00.250000", "2024-01-31 10:15:00.1234567": "2024-01-31 10:15:00.123456",
			"2024-01-31 24:00:00": null, "2024-01-31 10:60:00": null,
		}},
		{Type{Kind: Varchar, Length: 2}, map[string]string{"too long": "too long", "": ""}},
		{Type{Kind: JSON}, map[string]string{`{"b":[1,2.50,{}],"a":"<\u0000>"}`: `{"a": "<\u0000>", "b": [1, 2.5, {}]}`, "x": `"x"`, `{"a"`: null}},
		{arrayOf(Type{Kind: Int}), map[string]string{"[1, x, NULL]": "[1,null,null]", "[ ]": "[]", "1": null, "[[1]": null}},
		{arrayOf(arrayOf(Type{Kind: Varchar})), map[string]string{`[['a,]', "b\"c"], []]`: `[["a,]","b\"c"],[]]`}},
	} {
		for text, want := range tc.cases {
			v, ok := Cast(text, tc.to)
			got := v.Text
			if !ok {
				got = null
			}
			if got != want || v.Valid != ok {
				t.Errorf("Cast(%q, %s) = %+v, %t, want %s", text, tc.to, v, ok, want)
			}
		}
	}
}

func TestFitsCountsBytesAndWholeDigits(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		text string
		typ  Type
		want bool
	}{
		{"中", Type{Kind: Varchar, Length: 3}, true},
		{"中", Type{Kind: Char, Length: 2}, false},
		{"-99.99", decimal(4, 2), true},
		{"100.00", decimal(4, 2), false},
		{"-0.99", decimal(2, 2), true},
	} {
		if got := Fits(Text(tc.text), tc.typ); got != tc.want {
			t.Errorf("Fits(%q, %s) = %t", tc.text, tc.typ, got)
		}
	}
}

func TestCompareOrdersByValueWithNullFirst(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		typ       Type
		ascending []string
	}{
		{Type{Kind: LargeInt}, []string{"-10", "-9", "0", "9", "10", "99999999999999999998", "99999999999999999999"}},
		{decimal(4, 2), []string{"-10.00", "-0.50", "0.00", "9.99", "10.00"}},
		{Type{Kind: Double}, []string{"-inf", "1e-05", "2", "1e+16"}},
		{Type{Kind: DateTime}, []string{"2024-01-31 10:00:00", "2024-01-31 10:00:00.000001", "2024-01-31 10:00:01"}},
		{Type{Kind: Varchar}, []string{"", "10", "9", "B", "a"}},
		{arrayOf(Type{Kind: Int}), []string{"[]", "[null]", "[9]", "[9,1]", "[10]"}},
	} {
		var lower Value
		for _, text := range tc.ascending {
			v := Text(text)
			if Compare(lower, v, tc.typ) != -1 || Compare(v, lower, tc.typ) != 1 || Compare(v, v, tc.typ) != 0 {
				t.Errorf("%s: %+v does not sort before %+v", tc.typ, lower, v)
			}
			lower = v
		}
	}
}
