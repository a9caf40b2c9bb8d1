// Package nftable writes a compiled policy to an nftables table, one transaction for each change.
package nftable

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/google/nftables"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"paddock.dev/paddock/internal/node/network/policy"
)

const (
	// A transaction is sent in one write, and all its replies are queued before one is read. This
	// is a limit on both, and no allocation.
	socketBuffer = 512 << 20

	// A message's elements are one netlink attribute, whose length has 16 bits.
	elementsPerMessage = 1024
)

// Table is an IPv4 table that has the chains of both directions and the host set. It is not safe
// for concurrent use.
type Table struct {
	ns    *os.File
	table *nftables.Table
	// conn lasts, because closing one waits for an RCU grace period. It is nil while the kernel's
	// rules are unknown: at first, and after a failure.
	conn *nftables.Conn
}

// New returns the table of that name in the network namespace ns.
func New(ns *os.File, name string) *Table {
	return &Table{ns: ns, table: &nftables.Table{Name: name, Family: nftables.TableFamilyIPv4}}
}

// Sync makes the kernel's rules those of state, or on failure leaves them as they were.
func (t *Table) Sync(state *policy.State) error {
	var err error
	if t.conn == nil {
		err = t.replace(state.Whole())
	} else {
		err = t.apply(state.Next())
	}
	if err != nil {
		return errors.Join(fmt.Errorf("writing nftables table %s: %w", t.table.Name, err), t.Close())
	}
	return nil
}

// Close ends the connection to the kernel. The rules stay.
func (t *Table) Close() error {
	conn := t.conn
	if conn == nil {
		return nil
	}
	t.conn = nil
	return conn.CloseLasting()
}

// replace connects, and swaps whatever policy the table has for whole.
func (t *Table) replace(whole policy.Change) (err error) {
	t.conn, err = nftables.New(nftables.AsLasting(), nftables.WithNetNSFd(int(t.ns.Fd())), nftables.WithSockOptions(widenBuffers))
	if err != nil {
		return err
	}
	chains, err := t.conn.ListChainsOfTableFamily(t.table.Family)
	if err != nil {
		return err
	}
	sets, err := t.conn.GetSets(t.table)
	if err != nil {
		return err
	}
	chains = slices.DeleteFunc(chains, func(c *nftables.Chain) bool {
		return c.Table.Name != t.table.Name || !strings.HasPrefix(c.Name, policy.Prefix)
	})
	// Nothing can be deleted while a rule refers to it.
	t.conn.FlushChain(t.chain(string(policy.Egress)))
	t.conn.FlushChain(t.chain(string(policy.Ingress)))
	for _, chain := range chains {
		t.conn.FlushChain(chain)
	}
	for _, chain := range chains {
		t.conn.DelChain(chain)
	}
	for _, set := range sets {
		if strings.HasPrefix(set.Name, policy.Prefix) {
			t.conn.DelSet(t.set(set.Name))
		}
	}
	return t.apply(whole)
}

func (t *Table) apply(c policy.Change) error {
	var errs []error
	for _, set := range c.AddSets {
		errs = append(errs,
			t.conn.AddSet(declare(t.table, set), nil),
			t.inMessages(t.conn.SetAddElements, set.Name, intervals(set.Ranges)))
	}
	for _, chain := range c.WriteChains {
		t.conn.FlushChain(t.conn.AddChain(t.chain(chain.Name)))
	}
	for _, chain := range c.WriteChains {
		for _, rule := range chain.Rules {
			t.conn.AddRule(&nftables.Rule{Table: t.table, Chain: t.chain(chain.Name), Exprs: expressions(rule)})
		}
	}
	for set, keys := range keysBySet(c.RemoveElements) {
		errs = append(errs, t.inMessages(t.conn.SetDeleteElements, set, keys))
	}
	for set, keys := range keysBySet(c.AddElements) {
		errs = append(errs, t.inMessages(t.conn.SetAddElements, set, keys))
	}
	for _, chain := range c.RemoveChains {
		t.conn.DelChain(t.chain(chain.Name))
	}
	for _, set := range c.RemoveSets {
		t.conn.DelSet(t.set(set.Name))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return t.conn.Flush()
}

func (t *Table) inMessages(queue func(*nftables.Set, []nftables.SetElement) error, set string, all []nftables.SetElement) error {
	for some := range slices.Chunk(all, elementsPerMessage) {
		if err := queue(t.set(set), some); err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) chain(name string) *nftables.Chain {
	return &nftables.Chain{Table: t.table, Name: name}
}
func (t *Table) set(name string) *nftables.Set { return &nftables.Set{Table: t.table, Name: name} }

func widenBuffers(conn *netlink.Conn) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	controlErr := raw.Control(func(fd uintptr) {
		err = errors.Join(
			unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_SNDBUFFORCE, socketBuffer),
			unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, socketBuffer),
		)
	})
	return errors.Join(controlErr, err)
}
