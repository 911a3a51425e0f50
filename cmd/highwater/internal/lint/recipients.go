package lint

import (
	"regexp"
	"strings"

	"highwater.example/highwater/policy"
)

var (
	hostName = regexp.MustCompile(`^(?:[A-Za-z0-9-]+\.)+[A-Za-z][A-Za-z0-9-]*$`)
	// mailDomain is wider than a host: an address may be at "localhost" or in another script.
	mailDomain = regexp.MustCompile(`^[^\s*@,;:/<>.]+(?:\.[^\s*@,;:/<>.]+)*$`)
)

// isHostPattern reports whether some host matches "host" or "*.domain".
func isHostPattern(pattern string) bool {
	if domain, wild := strings.CutPrefix(pattern, "*."); wild {
		pattern = "x." + domain
	}
	return hostName.MatchString(pattern)
}

func isDomainPattern(pattern string) bool {
	domain, wild := strings.CutPrefix(pattern, "*@")
	return wild && mailDomain.MatchString(domain)
}

// recipient looks at an address, host, name or pattern of them.
func (l *linter) recipient(field, name string) {
	switch {
	case l.spaced(field, name), isDomainPattern(name), isHostPattern(name):
	case strings.Contains(name, "*"):
		l.warn(field, "%q can match nothing: the patterns are *@domain, for the addresses of one domain, and *.domain, for the hosts beneath it", name)
	case name != "" && strings.ContainsAny(name[:1], "@.") && hostName.MatchString(name[1:]):
		l.warn(field, "%q matches only that very text; for the whole domain, write %q", name, "*"+name)
	case strings.Contains(name, "://"), strings.HasPrefix(name, "mailto:"):
		l.warn(field, "%q matches no address and no URL's host; list the bare address or host", name)
	case strings.Contains(name, "@") && strings.ContainsAny(name, ",;<> "):
		l.warn(field, "%q matches no address found in arguments; list each bare address by itself", name)
	default:
		if end := strings.IndexAny(name, ":/"); end > 0 && hostName.MatchString(name[:end]) || hostName.MatchString(strings.TrimSuffix(name, ".")) {
			l.warn(field, "%q matches no URL's host, which has no port, path or final dot", name)
		}
	}
}

func (l *linter) recipients() {
	levels := make(map[string]policy.Level, len(l.Recipients))
	for name, level := range l.Recipients {
		levels[strings.ToLower(name)] = level
	}
	for name, level := range sorted(l.Recipients) {
		l.recipient("recipients."+name, name)
		local, domain, isAddress := strings.Cut(strings.ToLower(name), "@")
		user, _, tagged := strings.Cut(local, "+")
		if limit, listed := levels[user+"@"+domain]; isAddress && tagged && listed && limit < level {
			l.warn("recipients."+name, "%q counts as %s, not %s: the entry for %s caps it", name, limit, level, user+"@"+domain)
		}
	}
}

func (l *linter) approvers(field string, approvers *policy.Approvers) {
	if approvers == nil {
		return
	}
	for name := range sorted(*approvers) {
		switch field := field + "." + name; {
		case l.spaced(field, name), isDomainPattern(name), name == "$user":
		case strings.Contains(name, "*"), strings.HasPrefix(name, "$"), strings.HasPrefix(name, "@") && hostName.MatchString(name[1:]):
			l.warn(field, "%q can match nobody: an approver is an exact id, *@domain or $user", name)
		}
	}
}
