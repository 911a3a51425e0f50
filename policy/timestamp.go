package policy

import "strconv"

// The calendar is worked out here because package time would add 100 KB to the module.

// Lifetime returns the Unix milliseconds from which, and up to which, the
// certificate is valid. The error names the field that is not RFC 3339.
func (c *Certificate) Lifetime() (created, expires int64, fault *Verdict) {
	created, ok := ParseTime(c.CreatedAt)
	if !ok {
		return 0, 0, badTime("certificate.created_at", c.CreatedAt)
	}
	expires, ok = ParseTime(c.ExpiresAt)
	if !ok {
		return 0, 0, badTime("certificate.expires_at", c.ExpiresAt)
	}
	return created, expires, nil
}

func badTime(field, text string) *Verdict {
	return badField(field, strconv.Quote(text)+" is not an RFC 3339 time; write the year first and give the zone, as in 2027-01-15T00:00:00Z")
}

// ParseTime reads RFC 3339 and drops what is finer than a millisecond.
// A leap second counts as the second after it.
func ParseTime(s string) (ms int64, ok bool) {
	const shape = "0000-00-00T00:00:00"
	if len(s) <= len(shape) || !hasShape(s[:len(shape)], shape) {
		return 0, false
	}
	zone := s[len(shape):]
	if zone[0] == '.' {
		end := 1
		for scale := int64(100); end < len(zone) && isDigit(zone[end]); end, scale = end+1, scale/10 {
			ms += number(zone[end:end+1]) * scale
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
		offset := (hours*60 + minutes) * 60_000
		if zone[0] == '+' {
			offset = -offset
		}
		ms += offset
	default:
		return 0, false
	}
	year, month, day := number(s[:4]), number(s[5:7]), number(s[8:10])
	hour, minute, second := number(s[11:13]), number(s[14:16]), number(s[17:19])
	days := daysBefore(year, month) + day - 1
	if month < 1 || month > 12 || day < 1 || days >= daysBefore(year, month+1) || hour > 23 || minute > 59 || second > 60 {
		return 0, false
	}
	return days*msPerDay + (hour*3600+minute*60+second)*1000 + ms, true
}

const msPerDay = 86_400_000

// daysBefore counts from 1970 to the first of a month; month 13 is the next January.
func daysBefore(year, month int64) int64 {
	// Years that start in March end with their leap day. Adding a whole
	// 400-year cycle keeps the year positive.
	year, month = year+400, month-3
	if month < 0 {
		year, month = year-1, month+12
	}
	const daysTo1970 = 719_468 + 146_097
	return year*365 + year/4 - year/100 + year/400 + (153*month+2)/5 - daysTo1970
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

func number(digits string) (n int64) {
	for i := range len(digits) {
		n = n*10 + int64(digits[i]-'0')
	}
	return n
}

func formatTime(ms int64) string { return string(AppendTime(nil, ms)) }

// AppendTime writes a time from 1970 on as RFC 3339, in UTC, with a fraction only if it has one.
func AppendTime(b []byte, ms int64) []byte {
	// As in daysBefore, years start in March, here counted from the year 0.
	days := ms/msPerDay + 719_468
	cycle, day := days/146_097, days%146_097
	year := (day - day/1460 + day/36_524 - day/146_096) / 365
	day -= year*365 + year/4 - year/100
	month := (5*day + 2) / 153
	year, month, day = cycle*400+year+month/10, (month+2)%12+1, day-(153*month+2)/5+1
	if year > 9999 {
		b = strconv.AppendInt(b, year/10_000, 10)
	}
	hour, minute, second := ms/3_600_000%24, ms/60_000%60, ms/1000%60
	b = append(b, digit(year/1000), digit(year/100), digit(year/10), digit(year), '-', digit(month/10), digit(month), '-', digit(day/10), digit(day),
		'T', digit(hour/10), digit(hour), ':', digit(minute/10), digit(minute), ':', digit(second/10), digit(second))
	if ms%1000 != 0 {
		b = append(b, '.', digit(ms/100), digit(ms/10), digit(ms))
	}
	return append(b, 'Z')
}

func digit(n int64) byte { return byte('0' + uint64(n)%10) }
