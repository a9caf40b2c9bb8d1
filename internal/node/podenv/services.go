package podenv

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// serviceLinks returns the variables of the API server's Service and, if the Pod wants them, of
// the Services in its namespace, one of which may take the API server's name.
func serviceLinks(pod *corev1.Pod, services []corev1.Service) map[string]string {
	wanted := ptr.Deref(pod.Spec.EnableServiceLinks, corev1.DefaultEnableServiceLinks)
	linked := map[string]*corev1.Service{}
	for i := range services {
		s := &services[i]
		switch {
		case s.Spec.ClusterIP == "", s.Spec.ClusterIP == corev1.ClusterIPNone, len(s.Spec.Ports) == 0:
		case wanted && s.Namespace == pod.Namespace,
			s.Namespace == metav1.NamespaceDefault && s.Name == "kubernetes" && linked[s.Name] == nil:
			linked[s.Name] = s
		}
	}
	vars := map[string]string{}
	for _, s := range linked {
		link(vars, s)
	}
	return vars
}

func link(vars map[string]string, s *corev1.Service) {
	name, ip := variableName(s.Name), s.Spec.ClusterIP
	vars[name+"_SERVICE_HOST"] = ip
	for i, p := range s.Spec.Ports {
		port := strconv.Itoa(int(p.Port))
		protocol := string(cmp.Or(p.Protocol, corev1.ProtocolTCP))
		scheme := strings.ToLower(protocol)
		url := scheme + "://" + net.JoinHostPort(ip, port)
		if i == 0 {
			vars[name+"_SERVICE_PORT"] = port
			vars[name+"_PORT"] = url
		}
		if p.Name != "" {
			vars[name+"_SERVICE_PORT_"+variableName(p.Name)] = port
		}
		prefix := fmt.Sprintf("%s_PORT_%s_%s", name, port, protocol)
		vars[prefix] = url
		vars[prefix+"_PROTO"] = scheme
		vars[prefix+"_PORT"] = port
		vars[prefix+"_ADDR"] = ip
	}
}

func variableName(name string) string {
	return strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}
