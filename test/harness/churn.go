package harness

import _ "embed"

//go:embed churn.py
var churn string

// StartChurn is a command that leaves a seeded program running, which changes memory and files at
// random and compares every byte with a model.
func StartChurn(seed string) []string {
	return []string{"sh", "-c", `setsid python3 -c "$0" "$1" >/dev/null 2>&1 </dev/null &`, churn, seed}
}

// CheckChurn is a command that fails unless that program goes on to compare everything, and finds no fault.
func CheckChurn() []string { return []string{"python3", "-c", churn, "check"} }
