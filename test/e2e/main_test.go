package e2e

import (
	"testing"

	"github.com/srdlq/srdlq/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
