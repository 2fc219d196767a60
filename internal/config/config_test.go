package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/srdlq/srdlq/test/simcluster"
)

// load puts srdlq.yaml and any other files, given as name and content, in one directory.
func load(t *testing.T, src Sources, yaml string, files ...string) (*Config, error) {
	t.Helper()
	dir := t.TempDir()
	for file := range slices.Chunk(append(files, "srdlq.yaml", yaml), 2) {
		if err := os.WriteFile(filepath.Join(dir, file[0]), []byte(file[1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	src.File = filepath.Join(dir, "srdlq.yaml")
	return Load(src)
}

func mustLoad(t *testing.T, src Sources, yaml string, files ...string) *Config {
	t.Helper()
	c, err := load(t, src, yaml, files...)
	if err != nil {
		t.Fatalf("%q: %v", yaml, err)
	}
	return c
}

func env(pairs ...string) Sources {
	return Sources{LookupEnv: func(name string) (string, bool) {
		if i := slices.Index(pairs, name); i >= 0 {
			return pairs[i+1], true
		}
		return "", false
	}}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheExampleHoldsTheDefaultsHoweverItIsSaved(t *testing.T) {
	t.Parallel()
	example := read(t, "../../configs/srdlq.yaml")
	for name, text := range map[string]string{
		"as shipped":   example,
		"BOM and CRLF": "\uFEFF" + strings.ReplaceAll(example, "\n", "\r\n"),
		"with markers": "---\n" + example + "---\n",
		"empty":        "",
		"comments":     "# nothing yet\n",
		"bare section": "starrocks:\nlog:\n",
	} {
		got := mustLoad(t, Sources{}, text)
		if include := fmt.Sprint(got.Jobs.Include); include == "[*.*]" {
			got.Jobs.Include = nil
		}
		if !reflect.DeepEqual(got, Default()) {
			t.Errorf("%s:\ngot  %+v\nwant %+v", name, got, Default())
		}
	}
}

func TestEveryKeyIsInTheManualAndTheExample(t *testing.T) {
	t.Parallel()
	manual, example := read(t, "../../docs/configuration.md"), read(t, "../../configs/srdlq.yaml")
	for _, key := range Keys() {
		if !strings.Contains(manual, "`"+key+"`") {
			t.Errorf("docs/configuration.md lacks %s", key)
		}
		if last := key[strings.LastIndex(key, ".")+1:]; !regexp.MustCompile(`\b` + last + `:`).MatchString(example) {
			t.Errorf("configs/srdlq.yaml lacks %s", key)
		}
	}
}

func TestEachMistakeNamesItsKeyLineAndFix(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"\nstarrocks:\n  adresses: [a]":              "line 3: unknown key starrocks.adresses: did you mean starrocks.addresses?",
		"State-Dir: x":                               "did you mean state_dir?",
		"user: x":                                    "did you mean starrocks.user?",
		"store.database: x":                          "did you mean store.database? Each part",
		"log: {colour: x}":                           "the keys here are format, level",
		"log: {level: info}\nlog: {level: warn}":     "line 2: log is also set on line 1",
		"log: debug":                                 "log must hold keys",
		"log: {level: loud}":                         "must be one of debug, info",
		"log: {}\n---\nstore: {}":                    "line 3: a second YAML document",
		"log:\n\tlevel: info":                        "line 2: not YAML (found character that cannot start any token): indent with spaces, not tabs",
		"```yaml\nlog: {}\n```":                      "remove the ```",
		"log:\n  level: info\n  format:\u00a0json\n": "no-break space",
		"schedule: @every 5s":                        "put quotes around",
		"schedule: 10":                               "neither an interval",
		"schedule: '@every 0s'":                      "too often",
		"schedule: 0 0 30 2 *":                       "never comes",
		"schedule: TZ=UTC":                           "no cron expression",
		"jobs: {include: []}":                        "jobs.include is empty",
		"jobs: {exclude: [shop.]}":                   "jobs.exclude[0]: job pattern",
		"collect: {lease: 120}":                      `collect.lease: "120" is not a length of time`,
		"collect: {log_retention: 1M}":               "minutes or months",
		"collect: {concurrency: 0}":                  "collect.concurrency is 0, must be at least 1",
		"collect: {other_loads: maybe}":              "neither true nor false",
		"limits: {log_size: 128}":                    "must be at least 1.0 KiB",
		"limits: {log_size: '1,5GiB'}":               "not a size",
		"state_dir: ~/x":                             "write ${HOME}",
		"starrocks: {addresses: 'a:1,b:1'}":          "write several as a list",
		"starrocks:\n addresses:\n - a\n - b:99999":  "line 4: starrocks.addresses[1] is",
		"starrocks: {password: '${NOPE}'}":           "starrocks.password: the environment variable NOPE is not set",
		"starrocks: {password_file: none}":           "starrocks.password_file: open ",
		"starrocks: {password: a, password_file: b}": "both set",
		"starrocks: {tls: {cert_file: a}}":           "set both or neither",
		"starrocks: {tls: {ca_file: srdlq.yaml}}":    "holds no certificate",
		"starrocks: {host_rewrites: [{from: a}]}":    "starrocks.host_rewrites[0] needs from and to",
	} {
		if _, err := load(t, Sources{}, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func TestAllProblemsAreReportedAtOnce(t *testing.T) {
	t.Parallel()
	_, err := load(t, Sources{StarRocks: "a:b"}, "nope: 1\ncollect: {lease: soon, concurrency: 0}")
	if problems, _ := errors.AsType[Problems](err); len(problems) != 4 {
		t.Errorf("got:\n%v", err)
	}
}

func TestSecretsAreReadAsTypedAndNeverPrinted(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		src        Sources
		yaml, want string
	}{
		{env(), "password: 0123", "0123"},
		{env(), "password: pa$$word$X", "pa$$word$X"},
		{env("X", "${Y}: #"), "password: a${X}", "a${Y}: #"},
		{env(), "password_file: pw", " hunter2"},
		{env("SRDLQ_PASSWORD", "hunter2"), "password: other", "hunter2"},
	} {
		cfg := mustLoad(t, c.src, "starrocks:\n  "+c.yaml, "pw", "\uFEFF hunter2\r\n")
		encoded, _ := json.Marshal(cfg)
		printed := fmt.Sprintf("%v %+v %#v %s", cfg, cfg, cfg, encoded)
		if got := cfg.StarRocks.Password.Reveal(); got != c.want || strings.Contains(printed, "hunter2") {
			t.Errorf("%s gives %q, want %q; printed as %s", c.yaml, got, c.want, printed)
		}
	}
	for _, text := range []string{
		"password: *hunter2", "password: [hunter2]", "password:hunter2", "{password:hunter2}", "pasword: hunter2",
		"addresses: ['root:hunter2@fe']", "http_addresses: ['http://root:hunter2@fe']", "password: !hunter2", "password: !hunter2 x",
	} {
		if _, err := load(t, Sources{}, "starrocks:\n  "+text); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v", text, err)
		}
	}
	if _, err := Load(Sources{StarRocks: "root:hunter2@fe"}); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a password in --starrocks gives %v", err)
	}
}

func TestValuesAreReadAsPeopleWriteThem(t *testing.T) {
	t.Parallel()
	c := mustLoad(t, Sources{}, `
starrocks:
  addresses: [fe1, "fe2:1", "::1", "[::1]:2"]
  http_addresses: [fe1, "HTTP://fe2:1/", "https://fe3"]
  ldap: Yes
schedule: 250ms
jobs: {include: shop.orders}
store: {write_by: INSERT}
collect: {log_retention: 1.5d, lease: 1w2h}
limits: {log_size: 1.5 GiB, entry_size: 2mb}`)
	got := fmt.Sprint(c.StarRocks.Addresses, c.StarRocks.HTTPAddresses, c.StarRocks.LDAP, c.Schedule, c.Jobs.Include, []any{c.Store.WriteBy},
		c.Collect.LogRetention.Std().Hours(), c.Collect.Lease.Std().Hours(), int64(c.Limits.LogSize), int64(c.Limits.EntrySize))
	want := "[fe1:9030 fe2:1 [::1]:9030 [::1]:2] [fe1:8030 fe2:1 https://fe3:443] true @every 250ms [shop.orders] [insert] 36 170 1610612736 2000000"
	if now := time.Now(); got != want || c.Schedule.Next(now).Sub(now) != 250*time.Millisecond {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAnyTLSKeyTurnsItOnUnlessItIsTurnedOff(t *testing.T) {
	t.Parallel()
	_, pem, err := simcluster.SelfSignedTLS()
	if err != nil {
		t.Fatal(err)
	}
	for text, on := range map[string]bool{"{}": false, "{enabled: true}": true, "{ca_file: ca.pem}": true, "{enabled: false, ca_file: none}": false} {
		got := mustLoad(t, Sources{}, "starrocks: {tls: "+text+"}", "ca.pem", string(pem)).StarRocks.TLS.Config()
		if (got != nil) != on || on && (got.RootCAs != nil) != strings.Contains(text, "ca.pem") {
			t.Errorf("%s gives %+v", text, got)
		}
	}
}

func TestTheFlagCannotMixTwoClusters(t *testing.T) {
	t.Parallel()
	const file = "starrocks: {addresses: [a, b], http_addresses: [a], user: ops}"
	if _, err := load(t, Sources{StarRocks: "c"}, file); err == nil {
		t.Error("SQL to one cluster and loads to another were accepted")
	}
	for want, src := range map[string]Sources{
		"ops [b:9030] [a:8030]":  {StarRocks: "b"},
		"me@corp [c:1] [c:8030]": {StarRocks: "me@corp@c:1", StarRocksHTTP: "c"},
	} {
		s := mustLoad(t, src, file).StarRocks
		if got := fmt.Sprint(s.User+" ", s.Addresses, s.HTTPAddresses); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestEachClusterAndStoreHasItsOwnStateDirectory(t *testing.T) {
	t.Parallel()
	dir := func(src Sources, yaml string) string {
		d, err := mustLoad(t, src, yaml).StateDirectory()
		if err != nil {
			return ""
		}
		return d
	}
	home := env("HOME", "/home/u")
	first := dir(home, "starrocks: {addresses: [a, b]}")
	if filepath.Dir(first) != "/home/u/.local/state/srdlq" || first != dir(home, "starrocks: {addresses: ['b:9030', a]}") ||
		first == dir(home, "starrocks: {addresses: [a, c]}") || first == dir(home, "starrocks: {addresses: [a, b]}\nstore: {database: x}") {
		t.Errorf("%s is not particular to its cluster and store", first)
	}
	if got := dir(Sources{StateDir: "flag"}, "state_dir: /file"); got != "flag" {
		t.Errorf("the flag gives %s", got)
	}
	if got := dir(Sources{}, ""); got != "" {
		t.Errorf("no home gives %s", got)
	}
}

type rule struct {
	Ratio float64  `yaml:"ratio"`
	Hold  Duration `yaml:"hold"`
}

func (r *rule) defaults()           { r.Hold = Day }
func (r *rule) validate(c *checker) { atLeast(c, "ratio", r.Ratio, 0) }

func TestSectionsInMapsAndPointersGetDefaultsAndChecks(t *testing.T) {
	t.Parallel()
	var got struct {
		Rules map[string]rule `yaml:"rules"`
		Set   *rule           `yaml:"set"`
		Unset *rule           `yaml:"unset"`
	}
	d, v := &decoder{file: "f", lines: map[string]int{}}, reflect.ValueOf(&got).Elem()
	d.document([]byte("set: &r {ratio: 0.5}\nrules:\n a: *r\n b: {ratio: -1}"), v)
	d.validate(v, "")
	want := rule{0.5, Day}
	if *got.Set != want || got.Rules["a"] != want || got.Unset != nil || d.problems.Error() != "f, line 4: rules.b.ratio is -1, must be at least 0" {
		t.Errorf("got %+v, %v", got, d.problems)
	}
}
