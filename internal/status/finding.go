package status

import "fmt"

// A Finding is a setting of the source that costs a feature. Findings do not affect the verdict.
type Finding struct {
	Check   string `json:"check"`
	Problem bool   `json:"problem"`
	Message string `json:"message"`
	Loses   string `json:"loses"`
	Fix     string `json:"fix"`
}

// Label is PROBLEM or advice.
func (f Finding) Label() string {
	if f.Problem {
		return "PROBLEM"
	}
	return "advice"
}

func (s *Source) findingRows() [][]string {
	if s == nil {
		return nil
	}
	return lines(s.Findings, func(f Finding) string {
		return fmt.Sprintf("%s: %s, which costs %s; fix: %s", f.Label(), f.Message, f.Loses, f.Fix)
	})
}
