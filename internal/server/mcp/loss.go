package mcp

import (
	"fmt"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
)

// lossNotice is part of every result about a sandbox. The tools keep no state, so they cannot know
// whether a model has seen it before.
type lossNotice struct {
	StateLost string `json:"state_lost,omitempty" jsonschema:"What the sandbox lost unexpectedly, and when. Work from before that time may have to be done again"`
}

func noticeOf(sb *agentsv1.Sandbox) lossNotice { return lossNotice{sb.Loss().String()} }

// addTo adds the loss to an error, which has no result to carry it.
func (n lossNotice) addTo(err error) error {
	if err == nil || n.StateLost == "" {
		return err
	}
	return fmt.Errorf("%w. The sandbox %s", err, n.StateLost)
}
