package kube

import (
	"fmt"
	"hash/fnv"
	"strings"
)

// NameHash returns a label value that stands for a name of any length: FNV-1a 32, as 8 hex digits.
func NameHash(name string) string {
	h := fnv.New32a()
	h.Write([]byte(name))
	return fmt.Sprintf("%08x", h.Sum32())
}

// DeriveName returns base and suffix as one DNS label, with base cut short if need be.
func DeriveName(base, suffix string) string {
	return Hostname(base[:min(len(base), maxLabel-1-len(suffix))]) + "-" + suffix
}

// Hostname returns the DNS label that is nearest to an object's name.
func Hostname(name string) string {
	return strings.TrimRight(strings.ReplaceAll(name[:min(len(name), maxLabel)], ".", "-"), "-")
}

const maxLabel = 63
