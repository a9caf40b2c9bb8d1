package v1alpha1

// LayerCounts says how many snapshots have each layer, so that sizes count a layer once.
//
// +kubebuilder:object:generate=false
type LayerCounts map[string]int

func layerKey(snap *SandboxSnapshot, layer SnapshotLayer) string {
	return snap.Namespace + "/" + layer.Name
}

// Add counts a snapshot's layers, and returns how many bytes it adds to the snapshots counted before.
func (c LayerCounts) Add(snap *SandboxSnapshot) (bytes int64) {
	bytes = snap.Status.SizeBytes
	for _, layer := range snap.Status.Layers {
		key := layerKey(snap, layer)
		if c[key]++; c[key] > 1 {
			bytes -= layer.SizeBytes
		}
	}
	return bytes
}

// SharedBytes returns the size of those layers of a counted snapshot that another has too.
func (c LayerCounts) SharedBytes(snap *SandboxSnapshot) (bytes int64) {
	for _, layer := range snap.Status.Layers {
		if c[layerKey(snap, layer)] > 1 {
			bytes += layer.SizeBytes
		}
	}
	return bytes
}
