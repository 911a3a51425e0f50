package auditcmd

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	dateLayouts = []string{"2006-1-2", "2006/1/2", "2006.1.2", "20060102", "2 Jan 2006", "2 January 2006", "2-Jan-2006", "Jan 2 2006", "January 2 2006"}
	timeLayouts = []struct {
		layout string
		unit   time.Duration
	}{{" 15:04:05", time.Second}, {" 15:04", time.Minute}, {" 3:04:05PM", time.Second}, {" 3:04PM", time.Minute}, {" 3PM", time.Hour}}
	zoneLayouts = []string{"", "Z07:00", " Z07:00", "Z0700", " Z0700", "Z07", " UTC", " GMT"}

	separator = regexp.MustCompile(`(\d)T(\d)`)
	meridiem  = regexp.MustCompile(` ([AP]M)\b`)
	fraction  = regexp.MustCompile(`:\d\d\.\d`)
	dayFirst  = regexp.MustCompile(`^\d{1,2}[-/.]\d{1,2}[-/.]\d{2,4}\b`)
	ago       = regexp.MustCompile(`^(\d{1,4}) ?(S|SECS?|SECONDS?|M|MINS?|MINUTES?|H|HOURS?|D|DAYS?|W|WEEKS?)( AGO)?$`)
)

const day = 24 * time.Hour

// parseSpan reads a time as people type it, and returns the span that it names:
// a date is all of that day, and 10:30 all of that minute. Without a zone it is UTC.
func parseSpan(text string, now time.Time) (start, end time.Time, err error) {
	text = strings.Join(strings.Fields(strings.ReplaceAll(strings.ToUpper(text), ", ", " ")), " ")
	text = meridiem.ReplaceAllString(separator.ReplaceAllString(text, "$1 $2"), "$1")
	today := now.UTC().Truncate(day)
	switch match := ago.FindStringSubmatch(text); {
	case text == "NOW":
		return now, now, nil
	case text == "TODAY":
		return today, today.Add(day), nil
	case text == "YESTERDAY":
		return today.Add(-day), today, nil
	case match != nil:
		n, err := strconv.Atoi(match[1])
		unit := map[byte]time.Duration{'S': time.Second, 'M': time.Minute, 'H': time.Hour, 'D': day, 'W': 7 * day}[match[2][0]]
		start = now.Add(-time.Duration(n) * unit)
		return start, start, err
	case dayFirst.MatchString(text):
		return start, end, errors.New("the day and the month could be either way round; write the year first, as in 2026-06-01")
	}
	for _, date := range dateLayouts {
		if start, err := time.Parse(date, text); err == nil {
			return start, start.Add(day), nil
		}
		for _, clock := range timeLayouts {
			for _, zone := range zoneLayouts {
				if start, err := time.Parse(date+clock.layout+zone, text); err == nil {
					if fraction.MatchString(text) {
						clock.unit = time.Millisecond
					}
					return start, start.Add(clock.unit), nil
				}
			}
		}
	}
	return start, end, errors.New("write a time such as 2026-06-01, 2026-06-01 10:30, 2026-06-01T10:30:00+02:00, yesterday or 2h")
}
