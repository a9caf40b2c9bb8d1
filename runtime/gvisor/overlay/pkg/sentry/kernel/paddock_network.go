package kernel

// allNamespaces is the root's network stack, which saves and restores those of nested namespaces too.
type allNamespaces interface {
	PauseAll() (resume func(), err error)
	RestoreAll() error
}

// network is for a sandbox that uses netstack, as all of Paddock's do.
func (k *Kernel) network() allNamespaces { return k.rootNetworkNamespace.Stack().(allNamespaces) }
