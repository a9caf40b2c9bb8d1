package network

import (
	"context"
	"fmt"
	"net/netip"
	"path/filepath"

	"github.com/vishvananda/netlink"
)

// Try reports whether the kernel takes a node's rules and links. It leaves nothing behind, since it
// works in a namespace that it then drops.
func Try(ctx context.Context) error {
	values := Config{PodCIDR: netip.MustParsePrefix("10.0.0.0/24"), ServiceCIDR: netip.MustParsePrefix("10.0.1.0/24"), APIPort: 443}.ruleValues()
	return inNewNamespace(func() error {
		for _, file := range []string{"router.nft", "host.nft"} {
			if err := nft(ctx, file, values); err != nil {
				return err
			}
		}
		if err := netlink.LinkAdd(&netlink.Veth{Name: "near", PeerName: "far"}); err != nil {
			return fmt.Errorf("making a veth link: %w", err)
		}
		return nil
	})
}

// CheckAddresses returns the error that Setup would give for addresses that the host uses.
func CheckAddresses(cfg Config) (err error) {
	if cfg.Dir, err = filepath.Abs(cfg.Dir); err != nil {
		return err
	}
	return checkHost(cfg)
}
