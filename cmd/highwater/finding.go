package main

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"highwater.example/highwater/host"
	"highwater.example/highwater/internal/document"
	"highwater.example/highwater/policy"
)

// finding is something wrong or doubtful in a file.
type finding struct {
	Severity string      `json:"severity"` // "error" or "warning"
	File     string      `json:"file"`
	Line     int         `json:"line,omitempty"`
	Field    string      `json:"field,omitempty"`
	Code     policy.Code `json:"code,omitempty"`
	Message  string      `json:"message"`
}

// String has the form that compilers print and editors follow.
func (f finding) String() string {
	text := f.File
	if f.Line > 0 {
		text += ":" + strconv.Itoa(f.Line)
	}
	text += ": " + f.Severity + ": "
	if f.Field != "" {
		text += f.Field + ": "
	}
	if f.Code == "" || f.Code == policy.BadRequest {
		return text + f.Message
	}
	return fmt.Sprintf("%s%s (%s)", text, f.Message, f.Code)
}

// fieldAtFault is where to look when a certificate that reads well is denied.
var fieldAtFault = map[policy.Code]string{
	policy.CertUntrusted:   "owner.id",
	policy.CertSignature:   "signature",
	policy.CertRevoked:     "created_at",
	policy.CertNotYetValid: "created_at",
	policy.CertExpired:     "expires_at",
	policy.CertConflict:    "agent_id",
}

var (
	syntaxLine   = regexp.MustCompile(`^(?:yaml: )?line (\d+): `)
	unknownField = regexp.MustCompile(`^unknown field "([^"]*)"`)
)

// locate turns an error about a file into a finding.
func locate(file string, err error) finding {
	f := finding{Severity: "error", File: file, Message: strings.TrimPrefix(err.Error(), file+": ")}
	denial, isDenial := errors.AsType[*host.Denial](err)
	if !isDenial {
		if match := syntaxLine.FindStringSubmatch(f.Message); match != nil {
			f.Line, _ = strconv.Atoi(match[1])
			f.Message = f.Message[len(match[0]):]
		}
		return f
	}
	f.Code, f.Field, f.Message = denial.Code, fieldAtFault[denial.Code], denial.Reason
	if denial.Field != "" {
		// The module's paths start at the request's "policy" or "certificate".
		_, f.Field, _ = strings.Cut(denial.Field, ".")
		f.Message = strings.TrimPrefix(strings.TrimPrefix(f.Message, denial.Field+": "), strconv.Quote(denial.Field)+": ")
	}
	where := f.Field
	if match := unknownField.FindStringSubmatch(f.Message); match != nil {
		where = strings.TrimPrefix(where+"."+match[1], ".")
	}
	f.Line = document.ReadOutline(file).Line(where)
	return f
}

// located is [locate] for a command that stops at the error.
func located(file string, err error) error {
	return errors.New(strings.Replace(locate(file, err).String(), ": error: ", ": ", 1))
}
