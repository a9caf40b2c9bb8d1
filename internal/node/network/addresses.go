package network

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"sync"

	"go4.org/netipx"
)

// ErrNoAddress means that every address of the Pod CIDR belongs to a Pod.
var ErrNoAddress = errors.New("no free address")

// addressPool hands out addresses in rotation, so that a freed one rests as long as it can. An
// address goes from taken to dirty, and is free again once the kernel has forgotten it.
type addressPool struct {
	span netipx.IPRange
	size int

	mu      sync.Mutex
	next    netip.Addr
	taken   map[netip.Addr]bool // with the dirty ones
	dirty   map[netip.Addr]bool
	cleaned broadcast
}

func newAddressPool(cfg Config) *addressPool {
	span := netipx.IPRangeFrom(cfg.hostAddr().Next(), netipx.PrefixLastIP(cfg.PodCIDR).Prev())
	const reserved = 4 // network, gateway, host and broadcast
	return &addressPool{
		span: span, size: 1<<(32-cfg.PodCIDR.Bits()) - reserved, next: span.From(),
		taken: map[netip.Addr]bool{}, dirty: map[netip.Addr]bool{},
	}
}

// take waits only if all that are left are dirty.
func (p *addressPool) take(ctx context.Context) (netip.Addr, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.taken) == p.size {
		if len(p.dirty) == 0 {
			return netip.Addr{}, fmt.Errorf("%w in %s", ErrNoAddress, p.span)
		}
		if err := p.cleaned.wait(ctx, &p.mu); err != nil {
			return netip.Addr{}, err
		}
	}
	for {
		addr := p.next
		if p.next = addr.Next(); !p.span.Contains(p.next) {
			p.next = p.span.From()
		}
		if !p.taken[addr] {
			p.taken[addr] = true
			return addr, nil
		}
	}
}

func (p *addressPool) adopt(addr netip.Addr) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.taken[addr] = true
}

func (p *addressPool) release(addr netip.Addr) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dirty[addr] = true
}

// clean frees the addresses that are dirty now, if scrub succeeds in making the kernel forget them.
func (p *addressPool) clean(scrub func(dirty map[netip.Addr]bool) error) error {
	p.mu.Lock()
	dirty := maps.Clone(p.dirty)
	p.mu.Unlock()
	if err := scrub(dirty); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for addr := range dirty {
		delete(p.dirty, addr)
		delete(p.taken, addr)
	}
	p.cleaned.notify()
	return nil
}

func (p *addressPool) isFree(addr netip.Addr) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.span.Contains(addr) && !p.taken[addr]
}
