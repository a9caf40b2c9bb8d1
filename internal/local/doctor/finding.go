package doctor

import (
	"errors"
	"fmt"
)

// Status is a verdict on one subject.
type Status string

const (
	// OK means that nothing needs to change.
	OK Status = "ok"
	// Warning means that Paddock starts, but that some of it may not work, or not for many sandboxes.
	Warning Status = "warning"
	// Failed means that Paddock cannot run.
	Failed Status = "failed"
	// Skipped means that another failure kept the check from being made.
	Skipped Status = "skipped"
)

// Finding is the outcome of one check.
type Finding struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	// Fix says what to change, unless Detail does.
	Fix string `json:"fix,omitempty"`
}

func (f Finding) String() string {
	if f.Fix == "" {
		return f.Detail
	}
	return f.Detail + ": " + f.Fix
}

// Outcome is the finding of a check that ends in an error or none.
func Outcome(check, detail string, err error) Finding {
	if err != nil {
		return Finding{Check: check, Status: Failed, Detail: err.Error()}
	}
	return Finding{Check: check, Status: OK, Detail: detail}
}

// Err returns an error that lists every failed finding, or nil.
func Err(findings []Finding) error {
	var failures []error
	for _, f := range findings {
		if f.Status == Failed {
			failures = append(failures, errors.New(f.String()))
		}
	}
	return errors.Join(failures...)
}

func found(status Status, format string, args ...any) Finding {
	return Finding{Status: status, Detail: fmt.Sprintf(format, args...)}
}

func (f Finding) fix(format string, args ...any) Finding {
	f.Fix = fmt.Sprintf(format, args...)
	return f
}

func (f Finding) of(check string) Finding {
	f.Check = check
	return f
}
