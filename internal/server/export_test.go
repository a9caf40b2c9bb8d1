package server

import "paddock.dev/paddock/internal/overload"

// SetLimits gives the servers that start later other limits.
func SetLimits(l overload.Limits) { limits = func() overload.Limits { return l } }
