package policy

import (
	"strconv"
	"time"
)

// Lifetime returns the Unix milliseconds from which, and up to which, the
// certificate is valid. The error names the field that is not RFC 3339.
func (c *Certificate) Lifetime() (created, expires int64, fault *Verdict) {
	created, ok := parseTime(c.CreatedAt)
	if !ok {
		return 0, 0, badTime("certificate.created_at", c.CreatedAt)
	}
	expires, ok = parseTime(c.ExpiresAt)
	if !ok {
		return 0, 0, badTime("certificate.expires_at", c.ExpiresAt)
	}
	return created, expires, nil
}

func badTime(field, text string) *Verdict {
	return (*Verdict)(badField(field, strconv.Quote(text)+" is not an RFC 3339 time; write the year first and give the zone, as in 2027-01-15T00:00:00Z"))
}

// parseTime reads RFC 3339 and drops what is finer than a millisecond.
// time.Parse would refuse a leap second or a lower-case "t", and accept a
// one-digit hour, a comma before the fraction and an offset of 24 hours.
func parseTime(s string) (ms int64, ok bool) {
	const shape = "0000-00-00T00:00:00"
	if len(s) <= len(shape) || !hasShape(s[:len(shape)], shape) {
		return 0, false
	}
	zone := s[len(shape):]
	if zone[0] == '.' {
		end := 1
		for scale := 100; end < len(zone) && isDigit(zone[end]); end, scale = end+1, scale/10 {
			ms += int64(number(zone[end:end+1]) * scale)
		}
		if end == 1 {
			return 0, false
		}
		zone = zone[end:]
	}
	switch {
	case hasShape(zone, "Z"):
	case hasShape(zone, "+00:00") || hasShape(zone, "-00:00"):
		hours, minutes := number(zone[1:3]), number(zone[4:6])
		if hours > 23 || minutes > 59 {
			return 0, false
		}
		offset := int64(hours*60+minutes) * 60_000
		if zone[0] == '+' {
			offset = -offset
		}
		ms += offset
	default:
		return 0, false
	}
	month, day := time.Month(number(s[5:7])), number(s[8:10])
	hour, minute, second := number(s[11:13]), number(s[14:16]), number(s[17:19])
	date := time.Date(number(s[:4]), month, day, 0, 0, 0, 0, time.UTC)
	if date.Month() != month || date.Day() != day || hour > 23 || minute > 59 || second > 60 {
		return 0, false
	}
	return date.UnixMilli() + int64(hour*3600+minute*60+second)*1000 + ms, true
}

// hasShape matches s to a shape in which 0 is any digit and a letter is of either case.
func hasShape(s, shape string) bool {
	if len(s) != len(shape) {
		return false
	}
	for i := range len(s) {
		if shape[i] == '0' && !isDigit(s[i]) || shape[i] != '0' && lower(s[i]) != lower(shape[i]) {
			return false
		}
	}
	return true
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func number(digits string) (n int) {
	for i := range len(digits) {
		n = n*10 + int(digits[i]-'0')
	}
	return n
}

func formatTime(ms int64) string { return time.UnixMilli(ms).UTC().Format(time.RFC3339Nano) }
