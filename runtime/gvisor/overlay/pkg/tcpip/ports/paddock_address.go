package ports

import "gvisor.dev/gvisor/pkg/tcpip"

// ChangeAddresses lets change rewrite the local and the remote address of every reservation.
func (pm *PortManager) ChangeAddresses(change func(...*tcpip.Address)) {
	pm.mu.Lock()
	defer pm.mu.Unlock()
	for port, addresses := range pm.allocatedPorts {
		changed := make(addrToDevice, len(addresses))
		for address, devices := range addresses {
			for device, destinations := range devices {
				devices[device] = destinations.changeAddresses(change)
			}
			change(&address)
			changed[address] = devices
		}
		pm.allocatedPorts[port] = changed
	}
}

func (dc destToCounter) changeAddresses(change func(...*tcpip.Address)) destToCounter {
	changed := make(destToCounter, len(dc))
	for destination, counter := range dc {
		change(&destination.addr)
		changed[destination] = counter
	}
	return changed
}
