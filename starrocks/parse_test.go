package starrocks

import (
	"encoding/json"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestOnlyTheURLOfAnErrorLogIsAccepted(t *testing.T) {
	t.Parallel()
	const tail = "/api/_load_error_log?file=error_log_a_b"
	for text, host := range map[string]string{
		"http://be-0.test:8040" + tail:         "be-0.test:8040",
		"http://be:8040" + tail + "_0123abcd":  "be:8040",
		"http://[2001:db8::1]:8040" + tail:     "[2001:db8::1]:8040",
		"http://2001:db8::1:8040" + tail:       "[2001:db8::1]:8040",
		"http://be" + tail:                     "",
		"http://be:" + tail:                    "",
		"http://:8040" + tail:                  "",
		"http://[]:8040" + tail:                "",
		"ftp://be:8040" + tail:                 "",
		"http://ana@be:8040" + tail:            "",
		"http://be:8040/other" + tail:          "",
		"http://be/other?:8040" + tail:         "",
		"http://be:8040" + tail + "&type=more": "",
		"http://be:8040" + tail + "/../other":  "",
		"http://be:8040" + tail + "\n":         "",
		"http://be:8040/api/health":            "",
	} {
		if got, err := ParseLogURL(text); got.Host != host || (err == nil) != (host != "") {
			t.Errorf("%q gives %+v, %v; want the host %q", text, got, err, host)
		}
	}
}

func TestALogIsNamedAfterItsTask(t *testing.T) {
	t.Parallel()
	for task, file := range map[string]string{
		"0b1c2d3e-4f50-4a61-8b72-93a4b5c6d7ff": "error_log_b1c2d3e4f504a61_8b7293a4b5c6d800",
		"00000000-0000-0001-ffff-ffffffffffff": "error_log_1_0",
	} {
		if got, _ := LogFile(task); got != file || (LogURL{File: file + "_77"}).TaskID() != task {
			t.Errorf("task %s gives %s, and its log %s", task, got, LogURL{File: file}.TaskID())
		}
	}
}

func TestTheFirstRuleThatMatchesRewritesAHost(t *testing.T) {
	t.Parallel()
	rules := []HostRewrite{
		{From: "be-9.svc.test:8040", To: "gate.test:19"}, {From: "*.SVC.test", To: "{name}.out.test"},
		{From: "192.0.2.?", To: "2001:db8::2"}, {From: "2001:db8::1", To: "[2001:db8::3]:81"},
	}
	for from, want := range map[string]string{
		"be-9.svc.test:8040": "gate.test:19", "be-9.svc.test:8041": "be-9.out.test:8041", "BE.a.svc.TEST:1": "BE.out.test:1",
		"192.0.2.7:8040": "[2001:db8::2]:8040", "[2001:db8::1]:8040": "[2001:db8::3]:81",
		"192.0.2.77:8040": "192.0.2.77:8040", "be.svc.test.other:1": "be.svc.test.other:1", "bexsvc.test:1": "bexsvc.test:1",
	} {
		if got := rewriteHost(rules, from); got != want {
			t.Errorf("%s becomes %s, want %s", from, got, want)
		}
	}
}

func TestDelimitersAreDecodedAsStarRocksDoes(t *testing.T) {
	t.Parallel()
	for typed, want := range map[string]string{`\x01`: "\x01", `0X0d0A`: "\r\n", `\t|\n`: "\t|\n", `\r`: `\r`, "、": "、", `a\x01`: `a\x01`} {
		if got := DecodeDelimiter(typed); got != want {
			t.Errorf("%q gives %q, want %q", typed, got, want)
		}
	}
}

func FuzzParseLabel(f *testing.F) {
	const task = "0b1c2d3e-4f50-4a61-8b72-93a4b5c6d7ff"
	for _, name := range []string{"orders", "a-1", "订单", "j-7-" + task, "a\nb", "", "insert_" + task} {
		f.Add(name, int64(10078))
		f.Add(name+"-12-"+task, int64(0))
	}
	f.Fuzz(func(t *testing.T, text string, id int64) {
		if label, ok := ParseLabel(text); ok {
			file, named := LogFile(label.TaskID)
			if label.String() != text || label.JobID <= 0 || !named || (LogURL{File: file}).TaskID() != label.TaskID {
				t.Errorf("%q gives %+v, whose log is %s", text, label, file)
			}
		}
		if want := (Label{text, id, task}); text != "" && id > 0 && id < 1e18 {
			if got, ok := ParseLabel(want.String()); !ok || got != want {
				t.Errorf("%q gives %+v", want, got)
			}
		}
	})
}

func FuzzJobRow(f *testing.F) {
	f.Add(`{"format":"csv","columnSeparator":"'\\x01'","enclose":"34","maxFilterRatio":"0.5","partitions":"p1,p2","pause_on_fatal_parse_error":"true"}`,
		`{"topic":"t","brokerList":"k1:9092, k2:9092"}`, `{"errorRows":2,"totalRows":9,"partitionLagTime":{"0":1}}`,
		`{"0":"41","1":"OFFSET_ZERO","2":"OFFSET_END"}`, "http://be:8040/api/_load_error_log?file=error_log_1_2, http://2001:db8::1:1/api/_load_error_log?file=error_log_3_4")
	f.Add(`{"maxFilterRatio":"NaN","maxErrorNum":"x"}`, "null", `{"errorRows":-1}`, `{"p-0(backlog): 1"}`, "http://be:8040/other")
	f.Add("null", "", "null", `{"0":"9223372036854775807"}`, "")
	f.Add("{}", "{}", `{"errorRows":0}`, `{"0":"-7"}`, "http://:1/api/_load_error_log?file=error_log_1_2")
	f.Fuzz(func(t *testing.T, properties, source, statistic, progress, logs string) {
		if !utf8.ValidString(properties + " " + source) {
			return // the FE prints Java strings
		}
		job := jobRow{
			SourceType: "KAFKA", Properties: properties, SourceProperties: source, CustomProperties: source,
			Statistic: statistic, Progress: progress, Latest: progress, Timestamps: progress, LogURLs: logs,
		}.job()

		// Settings are stored as JSON, and compared to tell whether a job was altered.
		var stored Settings
		text, err := json.Marshal(job.Settings)
		if err == nil {
			err = json.Unmarshal(text, &stored)
		}
		if len(job.Settings.Partitions) == 0 {
			stored.Partitions = job.Settings.Partitions
		}
		if err != nil || !reflect.DeepEqual(stored, job.Settings) || stored.MaxFilterRatio < 0 || stored.MaxFilterRatio > 1 {
			t.Errorf("settings %+v are stored as %s: %v", job.Settings, text, err)
		}
		DecodeDelimiter(job.Settings.ColumnSeparator)
		if job.Counters.ErrorRows < 0 || !job.HasCounters() && job.Counters != (Counters{}) {
			t.Errorf("%q gives %+v", statistic, job.Counters)
		}
		for partition, offset := range job.Offsets {
			if lag, _ := job.Lag(partition); offset < 0 || lag < 0 || slices.Contains(job.Unread, "Progress") {
				t.Errorf("%q gives %v", progress, job.Offsets)
			}
		}
		for _, log := range job.Logs {
			u, err := url.Parse(log.String())
			if err != nil || u.Hostname() == "" || u.User != nil || u.RequestURI() != logPath+"?file="+log.File ||
				strings.ContainsAny(log.File, "/.&%") || log.TaskID() == "" {
				t.Errorf("%q would request %s: %v", logs, log, err)
			}
		}
	})
}
