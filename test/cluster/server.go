package cluster

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"paddock.dev/paddock/deploy"
)

// Where StartServer's server listens. Its TLS port has the API server's own certificate.
const (
	ServerURL    = "http://127.0.0.1:7070"
	ServerTLSURL = "https://127.0.0.1:7443"
)

// StartServer applies Paddock's manifests and runs "paddock server", with no more than its own rights.
func (c *Cluster) StartServer(ctx context.Context) error {
	if err := deploy.Apply(ctx, c.Config); err != nil {
		return err
	}
	token, err := c.Token(ctx, deploy.Namespace, deploy.ServerAccount)
	if err != nil {
		return err
	}
	kubeconfig := filepath.Join(c.Dir, "paddock-server.kubeconfig")
	if err := clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: c.Config.Host, CertificateAuthority: c.Config.CAFile}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"server": {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "server"}},
		CurrentContext: "test",
	}, kubeconfig); err != nil {
		return err
	}
	if err := c.Start("paddock-server", "paddock", "server", "--kubeconfig", kubeconfig, "--tls-cert=api.crt", "--tls-key=api.key"); err != nil {
		return err
	}
	if err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, 2*time.Minute, true, serverReady); err != nil {
		return fmt.Errorf("waiting for paddock server: %w", err)
	}
	return nil
}

func serverReady(context.Context) (bool, error) {
	resp, err := http.Get(ServerURL + "/readyz")
	if err == nil {
		defer resp.Body.Close()
	}
	return err == nil && resp.StatusCode == http.StatusOK, nil
}

// Token returns a token of a ServiceAccount, good for a day.
func (c *Cluster) Token(ctx context.Context, namespace, account string) (string, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 60 * 60))}}
	err := c.Client.SubResource("token").Create(ctx, &corev1.ServiceAccount{Namespace: namespace, Name: account}, request)
	return request.Status.Token, err
}
