package policy

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestTimesAgreeWithPackageTime(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	first, last := time.Date(0, 1, 2, 0, 0, 0, 0, time.UTC).UnixMilli(), time.Date(9999, 12, 30, 0, 0, 0, 0, time.UTC).UnixMilli()
	for range 20_000 {
		want := first + random.Int64N(last-first)
		zone := time.FixedZone("", (random.IntN(2*1439)-1439)*60)
		text := time.UnixMilli(want).Add(time.Duration(random.IntN(1e6))).In(zone).Format(time.RFC3339Nano)
		if got, ok := ParseTime(text); !ok || got != want {
			t.Fatalf("%s: got %d, %v; want %d", text, got, ok, want)
		}
		if want < 0 {
			continue
		}
		if got, err := time.Parse(time.RFC3339, formatTime(want)); err != nil || got.UnixMilli() != want {
			t.Fatalf("%d: got %s", want, formatTime(want))
		}
	}
}

func TestTimeSpellings(t *testing.T) {
	for text, want := range map[string]int64{"1970-01-01t00:00:01z": 1000, "1970-01-01T00:00:60Z": 60_000, "1970-01-01T00:00:00.1-00:00": 100} {
		if got, ok := ParseTime(text); !ok || got != want {
			t.Errorf("%s: got %d, %v; want %d", text, got, ok, want)
		}
	}
	for _, text := range []string{
		"", "2026-01-01", "2026-01-01T00:00:00", "2026-01-01 00:00:00Z", "2026-01-01T0:00:00Z", "2026-01-01T00:00:00,5Z", "2026-01-01T00:00:00.Z",
		"2026-01-01T00:00:00+24:00", "2026-01-01T00:00:00+00:60", "2026-01-01T00:00:00+0000", "2026-01-01T00:00:00Z ", "2026-00-01T00:00:00Z",
		"2026-13-01T00:00:00Z", "2026-01-00T00:00:00Z", "2100-02-29T00:00:00Z", "2026-01-01T24:00:00Z", "2026-01-01T00:60:00Z", "2026-01-01T00:00:61Z",
	} {
		if _, ok := ParseTime(text); ok {
			t.Errorf("accepted %q", text)
		}
	}
}

func TestAYearOfFiveDigitsIsWrittenWhole(t *testing.T) {
	if got := string(AppendTime(nil, time.Date(12345, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli())); got != "12345-01-01T00:00:00Z" {
		t.Error(got)
	}
}
