package config

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Duration is a length of time, written as 500ms, 30s, 1h30m, 7d or 2w.
type Duration time.Duration

// Day has 24 hours.
const Day = Duration(24 * time.Hour)

var daysOrWeeks = regexp.MustCompile(`[\d.]+[dw]`)

// ParseDuration is [time.ParseDuration] with days and weeks, and without negative values.
func ParseDuration(text string) (time.Duration, error) {
	plain := strings.ToLower(strings.Join(strings.Fields(text), ""))
	d, err := time.ParseDuration(daysOrWeeks.ReplaceAllStringFunc(plain, func(part string) string {
		n, err := strconv.ParseFloat(part[:len(part)-1], 64)
		if err != nil {
			return part
		}
		if strings.HasSuffix(part, "w") {
			n *= 7
		}
		return strconv.FormatFloat(n*24, 'f', -1, 64) + "h"
	}))
	if err == nil && strings.HasSuffix(text, "M") {
		return 0, fmt.Errorf("%q could mean minutes or months: write m for minutes, or a number of days such as 30d", text)
	}
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%q is not a length of time such as 30s, 15m, 12h or 7d", text)
	}
	return d, nil
}

// UnmarshalText is [ParseDuration].
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := ParseDuration(string(text))
	if err == nil {
		*d = Duration(parsed)
	}
	return err
}

// Std returns the standard library's type.
func (d Duration) Std() time.Duration { return time.Duration(d) }

func (d Duration) String() string {
	if d > 0 && d%Day == 0 {
		return fmt.Sprintf("%dd", d/Day)
	}
	return d.Std().String()
}

// Size is a number of bytes, written as 4096, 500kB or 128MiB.
type Size int64

// The binary units.
const (
	KiB Size = 1 << (10 * (iota + 1))
	MiB
	GiB
)

// UnmarshalText refuses a comma, which may mark either thousands or a fraction.
func (s *Size) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n > math.MaxInt64 || strings.Contains(string(text), ",") {
		return fmt.Errorf("%q is not a size such as 128MiB or 1.5GiB", text)
	}
	*s = Size(n)
	return nil
}

func (s Size) String() string { return humanize.IBytes(uint64(s)) }
