// Package local runs all of Paddock on one machine: a Kubernetes control plane, the server and a node.
package local
