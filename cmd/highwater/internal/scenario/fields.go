package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"highwater.example/highwater/internal/document"
	"highwater.example/highwater/policy"
)

// fieldError is a fault at a path such as "steps.3.expect".
type fieldError struct {
	path string
	error
}

// within says that err, if there is one, lies inside a field.
func within(field string, err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[fieldError](err); ok {
		return fieldError{field + "." + inner.path, inner.error}
	}
	return fieldError{field, err}
}

// table returns a map's entries under their names in lower case.
func table(value any) (map[string]any, error) {
	written, ok := value.(map[string]any)
	if !ok {
		return nil, errors.New("expected a map of fields")
	}
	fields := make(map[string]any, len(written))
	for _, key := range slices.Sorted(maps.Keys(written)) {
		name := word(key)
		if _, taken := fields[name]; taken {
			return nil, within(name, fmt.Errorf("the field %q is given twice", name))
		}
		fields[name] = written[key]
	}
	return fields, nil
}

func word(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

// readFields stores each field of a map in its target. names lists those that
// the map may have; one that ends in "?" is optional.
func readFields(value any, names string, targets map[string]any) error {
	fields, err := table(value)
	if err != nil {
		return err
	}
	known := strings.Fields(strings.ReplaceAll(names, "?", ""))
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(known, name) {
			return within(name, fmt.Errorf("unknown field %q; the fields here are %s", name, strings.Join(known, ", ")))
		}
		if err := store(fields[name], targets[name]); err != nil {
			return within(name, fmt.Errorf("%s: %w", name, err))
		}
	}
	for _, name := range strings.Fields(names) {
		if _, given := fields[name]; !given && !strings.HasSuffix(name, "?") {
			return fmt.Errorf("the field %q is missing", name)
		}
	}
	return nil
}

func store(value, target any) (err error) {
	items, isList := value.([]any)
	switch target := target.(type) {
	case *[]any:
		if *target = items; len(items) == 0 {
			return errors.New("expected a list that is not empty")
		}
		return nil
	case *[]string:
		if !isList && value != nil {
			items = []any{value}
		}
		*target = make([]string, len(items))
		for i, item := range items {
			err = cmp.Or(err, store(item, &(*target)[i]))
		}
		return err
	}
	text, ok := value.(string)
	if !ok {
		return errors.New("expected one value")
	}
	return storeText(text, target)
}

func storeText(text string, target any) (err error) {
	switch target := target.(type) {
	case *string:
		*target = text
	case *policy.Level:
		err = target.UnmarshalText([]byte(strings.ToUpper(word(text))))
	case *policy.Code:
		*target, err = readCode(text)
	case *bool:
		*target, err = readBool(text)
	case *time.Duration:
		*target, err = readDuration(text)
	case **time.Time:
		*target = new(time.Time)
		**target, err = document.TimeOrDate(text)
	case *revokedThrough:
		target.Time, err = document.Time(text)
	}
	return err
}

// codes are those that a step can be given.
var codes = []policy.Code{
	policy.OK, policy.WriteDown, policy.Ceiling, policy.Depth, policy.Cycle, policy.NotAllowed, policy.CannotInvoke,
	policy.Capability, policy.ResetForbidden, policy.NoCaller, policy.SomeDenied, policy.ConversationConflict,
	policy.UnknownSession, policy.UnknownAgent, policy.UnknownTool, policy.UnknownChannel,
	policy.CertUntrusted, policy.CertSignature, policy.CertRevoked, policy.CertNotYetValid, policy.CertExpired, policy.CertConflict,
	policy.BadRequest, policy.Limit,
}

func readCode(text string) (policy.Code, error) {
	if code := policy.Code(word(text)); slices.Contains(codes, code) {
		return code, nil
	}
	return "", fmt.Errorf("unknown code %q; the codes are %v", text, codes)
}

func readBool(text string) (bool, error) {
	truth, known := map[string]bool{"true": true, "yes": true, "false": false, "no": false}[word(text)]
	if !known {
		return false, fmt.Errorf("%q is neither true nor false", text)
	}
	return truth, nil
}

func readDuration(text string) (time.Duration, error) {
	const day = 24 * time.Hour
	compact := strings.Join(strings.Fields(word(text)), "")
	d, err := time.ParseDuration(compact)
	if digits, inDays := strings.CutSuffix(compact, "d"); inDays {
		if days, err := strconv.ParseInt(digits, 10, 64); err == nil && 0 < days && days <= int64(math.MaxInt64/day) {
			return time.Duration(days) * day, nil
		}
	}
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("%q is not a length of time such as 90s, 15m, 12h or 30d", text)
	}
	return d, nil
}
