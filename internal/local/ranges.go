package local

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
)

const (
	// rangeBits sizes a chosen range. Pods and Services take the two halves of one block, so that
	// the host's route to the Pods shows other data directories that both are taken.
	rangeBits = 20
	blockBits = rangeBits - 1

	// The sizes that a range given by flag may have.
	widestBits    = 16
	narrowestBits = 24

	// A route wider than this is a way to the internet, such as a VPN's 0.0.0.0/1, not a network.
	widestNetworkBits = 8
)

var addressPool = netip.MustParsePrefix("10.128.0.0/9")

// ranges are the cluster's addresses. In a request, the zero Prefix leaves the choice open.
type ranges struct {
	Pods     netip.Prefix `json:"podCIDR"`
	Services netip.Prefix `json:"serviceCIDR"`
}

func (r ranges) apiServiceIP() netip.Addr { return offset(r.Services.Addr(), 1) }
func (r ranges) dnsServiceIP() netip.Addr { return offset(r.Services.Addr(), 10) }

func (r ranges) validate() error {
	for _, p := range []netip.Prefix{r.Pods, r.Services} {
		if p.IsValid() && (!p.Addr().Is4() || p != p.Masked() || p.Bits() < widestBits || p.Bits() > narrowestBits) {
			return fmt.Errorf("%s is not an IPv4 network between /%d and /%d", p, widestBits, narrowestBits)
		}
	}
	if r.Pods.Overlaps(r.Services) {
		return fmt.Errorf("--pod-cidr %s overlaps --service-cidr %s", r.Pods, r.Services)
	}
	return nil
}

// chooseRanges fills in what was not asked for from the first free block, counting from a hash of
// seed, so that data directories that never run together are still unlikely to share addresses.
func chooseRanges(seed string, asked ranges, routes []netip.Prefix) (ranges, error) {
	if asked.Pods.IsValid() && asked.Services.IsValid() {
		return asked, nil
	}
	taken := append([]netip.Prefix{asked.Pods, asked.Services}, routes...)
	taken = slices.DeleteFunc(taken, func(p netip.Prefix) bool { return p.Bits() < widestNetworkBits })

	blocks := uint32(1) << (blockBits - addressPool.Bits())
	first := crc32.ChecksumIEEE([]byte(seed))
	for i := range blocks {
		start := offset(addressPool.Addr(), (first+i)%blocks<<(32-blockBits))
		if !slices.ContainsFunc(taken, netip.PrefixFrom(start, blockBits).Overlaps) {
			return ranges{
				Pods:     cmp.Or(asked.Pods, netip.PrefixFrom(start, rangeBits)),
				Services: cmp.Or(asked.Services, netip.PrefixFrom(offset(start, 1<<(32-rangeBits)), rangeBits)),
			}, nil
		}
	}
	return ranges{}, fmt.Errorf("this host has routes to all of %s: choose other addresses with --pod-cidr and --service-cidr", addressPool)
}

func offset(addr netip.Addr, by uint32) netip.Addr {
	var sum [4]byte
	binary.BigEndian.PutUint32(sum[:], binary.BigEndian.Uint32(addr.AsSlice())+by)
	return netip.AddrFrom4(sum)
}

// hostRoutes lists the destinations in all of the host's IPv4 routing tables.
func hostRoutes() ([]netip.Prefix, error) {
	routes, err := netlink.RouteListFiltered(netlink.FAMILY_V4, &netlink.Route{}, netlink.RT_FILTER_TABLE)
	if err != nil {
		return nil, fmt.Errorf("listing the host's routes: %w", err)
	}
	var prefixes []netip.Prefix
	for _, route := range routes {
		if prefix, err := netip.ParsePrefix(route.Dst.String()); err == nil {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes, nil
}
