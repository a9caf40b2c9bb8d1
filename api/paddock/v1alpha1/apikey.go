package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// APIKey lets whoever holds a key work with the sandboxes of one namespace. Deleting it revokes the key.
//
// +kubebuilder:object:root=true
type APIKey struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec identifies the key.
	Spec APIKeySpec `json:"spec"`
}

// APIKeySpec identifies a key without revealing it.
type APIKeySpec struct {
	// sha256 is the hash of the key, in hexadecimal.
	// +kubebuilder:validation:Pattern=`^[0-9a-f]{64}$`
	SHA256 string `json:"sha256"`
}

// APIKeyList is a list of APIKeys.
//
// +kubebuilder:object:root=true
type APIKeyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []APIKey `json:"items"`
}
