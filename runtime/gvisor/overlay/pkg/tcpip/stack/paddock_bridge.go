package stack

import (
	"context"

	"gvisor.dev/gvisor/pkg/state"
)

// A bridge is savable upstream, but not the addresses that it has learnt.

// StateTypeName implements state.Type.
func (*BridgeFDBEntry) StateTypeName() string { return "pkg/tcpip/stack.BridgeFDBEntry" }

// StateFields implements state.Type.
func (*BridgeFDBEntry) StateFields() []string { return []string{"port"} }

// StateSave implements state.SaverLoader.
func (e *BridgeFDBEntry) StateSave(sink state.Sink) { sink.Save(0, &e.port) }

// StateLoad implements state.SaverLoader.
func (e *BridgeFDBEntry) StateLoad(_ context.Context, source state.Source) { source.Load(0, &e.port) }

func init() { state.Register((*BridgeFDBEntry)(nil)) }
