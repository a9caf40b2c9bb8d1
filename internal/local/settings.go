package local

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
)

// settings are chosen at a data directory's first start, and never change.
type settings struct {
	NodeName string `json:"nodeName"`
	// Token is the administrator's bearer token.
	Token string `json:"token"`
	ranges
}

func readSettings(dir string) (settings, error) {
	var s settings
	path := filepath.Join(dir, settingsFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return s, err
	}
	if err := json.Unmarshal(data, &s); err != nil {
		return s, fmt.Errorf("reading %s: %w", path, err)
	}
	return s, nil
}

// planSettings reads the directory's settings. If it has none, it chooses the ranges alone.
func planSettings(dir string, asked ranges) (settings, error) {
	s, err := readSettings(dir)
	if err == nil {
		return s, errors.Join(checkUnchanged("--pod-cidr", asked.Pods, s.Pods), checkUnchanged("--service-cidr", asked.Services, s.Services))
	} else if !errors.Is(err, fs.ErrNotExist) {
		return s, err
	}

	routes, err := hostRoutes()
	if err != nil {
		return s, err
	}
	// A resolver is often a private address that only the default route leads to.
	for _, resolver := range hostResolvers() {
		routes = append(routes, netip.PrefixFrom(resolver, resolver.BitLen()))
	}
	s.ranges, err = chooseRanges(dir, asked, routes)
	return s, err
}

// completeSettings chooses the name and the token of a new data directory, and stores its settings.
func (m *machine) completeSettings() error {
	if m.NodeName != "" {
		return nil
	}
	m.NodeName, m.Token = "paddock-"+strings.ToLower(rand.Text()[:8]), rand.Text()
	data, err := json.MarshalIndent(m.settings, "", "  ")
	if err != nil {
		return err
	}
	return m.dir.keep(settingsFile, data)
}

func checkUnchanged(flag string, asked, kept netip.Prefix) error {
	if asked.IsValid() && asked != kept {
		return fmt.Errorf("%s cannot change from %s once a data directory has been started", flag, kept)
	}
	return nil
}
