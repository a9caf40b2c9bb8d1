package nftable

import (
	"encoding/binary"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"paddock.dev/paddock/internal/node/network/policy"
)

// Offsets in the IPv4 header, and in those of TCP, UDP and SCTP.
const (
	sourceOffset      = 12
	destinationOffset = 16
	portOffset        = 2
)

// A key is loaded at first. The port of an endpoint goes in the four bytes after its address.
const (
	first  = unix.NFT_REG_1
	second = unix.NFT_REG32_01
)

var verdicts = map[policy.Verdict]expr.VerdictKind{
	policy.Accept: expr.VerdictAccept,
	policy.Return: expr.VerdictReturn,
	policy.Jump:   expr.VerdictJump,
}

func expressions(r policy.Rule) []expr.Any {
	var e []expr.Any
	if r.Source != "" {
		e = append(e, loadAddress(sourceOffset), lookup(r.Source))
	}
	if r.Destination != "" {
		e = append(e, loadAddress(destinationOffset), lookup(r.Destination))
	}
	if r.Ports.Protocol != 0 {
		e = append(e,
			&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: first},
			&expr.Cmp{Op: expr.CmpOpEq, Register: first, Data: []byte{r.Ports.Protocol}})
	}
	if r.Ports.Last != 0 {
		e = append(e, loadPort(first),
			&expr.Range{Op: expr.CmpOpEq, Register: first, FromData: port(r.Ports.First), ToData: port(r.Ports.Last)})
	}
	if r.Ports.Set != "" {
		e = append(e, loadAddress(destinationOffset), loadPort(second), lookup(r.Ports.Set))
	}
	return append(e, &expr.Verdict{Kind: verdicts[r.Verdict], Chain: r.Target})
}

func loadAddress(offset uint32) expr.Any {
	return &expr.Payload{DestRegister: first, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: 4}
}

func loadPort(register uint32) expr.Any {
	return &expr.Payload{DestRegister: register, Base: expr.PayloadBaseTransportHeader, Offset: portOffset, Len: 2}
}

func lookup(set string) expr.Any { return &expr.Lookup{SourceRegister: first, SetName: set} }

func port(p uint16) []byte { return binary.BigEndian.AppendUint16(nil, p) }

func declare(table *nftables.Table, s policy.Set) *nftables.Set {
	set := &nftables.Set{Table: table, Name: s.Name, KeyType: nftables.TypeIPAddr, Interval: s.Kind == policy.Ranges}
	if s.Kind == policy.Endpoints {
		set.KeyType = nftables.MustConcatSetType(nftables.TypeIPAddr, nftables.TypeInetService)
	}
	return set
}

// intervals encodes each range as its first address and the one after its last, if there is one.
func intervals(ranges []netipx.IPRange) []nftables.SetElement {
	var elements []nftables.SetElement
	for _, r := range ranges {
		elements = append(elements, nftables.SetElement{Key: r.From().AsSlice()})
		if end := r.To().Next(); end.IsValid() {
			elements = append(elements, nftables.SetElement{Key: end.AsSlice(), IntervalEnd: true})
		}
	}
	return elements
}

func keysBySet(elements []policy.Element) map[string][]nftables.SetElement {
	keys := map[string][]nftables.SetElement{}
	for _, e := range elements {
		key := e.Addr.AsSlice()
		if e.Port != 0 {
			key = append(append(key, port(e.Port)...), 0, 0)
		}
		keys[e.Set] = append(keys[e.Set], nftables.SetElement{Key: key})
	}
	return keys
}
