package pods

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"paddock.dev/paddock/internal/kube"
)

// nameFiles returns the files under /etc that tell a Pod its name and how to look up others.
func nameFiles(pod *corev1.Pod, ip string, dns DNS) map[string]string {
	return map[string]string{
		"hostname":    hostname(pod, dns) + "\n",
		"hosts":       hosts(pod, ip, dns),
		"resolv.conf": resolvConf(pod, dns),
	}
}

func hostname(pod *corev1.Pod, dns DNS) string {
	short, full := ownNames(pod, dns)
	if isTrue(pod.Spec.SetHostnameAsFQDN) {
		return cmp.Or(full, short)
	}
	return short
}

// ownNames returns the Pod's short name, and its full one if it has a subdomain.
func ownNames(pod *corev1.Pod, dns DNS) (short, full string) {
	if pod.Spec.HostnameOverride != nil {
		return *pod.Spec.HostnameOverride, ""
	}
	short = cmp.Or(pod.Spec.Hostname, kube.Hostname(pod.Name))
	if pod.Spec.Subdomain != "" {
		full = strings.Join([]string{short, pod.Spec.Subdomain, pod.Namespace, "svc", dns.Domain}, ".")
	}
	return short, full
}

func hosts(pod *corev1.Pod, ip string, dns DNS) string {
	short, full := ownNames(pod, dns)
	var text strings.Builder
	fmt.Fprintf(&text, "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n%s\t%s\n", ip, strings.TrimSpace(full+" "+short))
	for _, alias := range pod.Spec.HostAliases {
		fmt.Fprintf(&text, "%s\t%s\n", alias.IP, strings.Join(alias.Hostnames, " "))
	}
	return text.String()
}

// resolvConf follows dnsPolicy. Default also uses the cluster's server, without its search path: it
// forwards to the host's resolvers, which a Pod may not reach itself.
func resolvConf(pod *corev1.Pod, dns DNS) string {
	var servers, search, options []string
	if pod.Spec.DNSPolicy != corev1.DNSNone {
		servers = []string{dns.Server.String()}
	}
	if pod.Spec.DNSPolicy != corev1.DNSNone && pod.Spec.DNSPolicy != corev1.DNSDefault {
		search = []string{pod.Namespace + ".svc." + dns.Domain, "svc." + dns.Domain, dns.Domain}
		options = []string{"ndots:5"}
	}
	if config := pod.Spec.DNSConfig; config != nil {
		servers, search = append(servers, config.Nameservers...), append(search, config.Searches...)
		for _, option := range config.Options {
			options = slices.DeleteFunc(options, func(old string) bool { return strings.HasPrefix(old, option.Name+":") })
			if option.Value != nil {
				option.Name += ":" + *option.Value
			}
			options = append(options, option.Name)
		}
	}
	var text strings.Builder
	for _, server := range servers {
		fmt.Fprintln(&text, "nameserver", server)
	}
	if len(search) > 0 {
		fmt.Fprintln(&text, "search", strings.Join(search, " "))
	}
	if len(options) > 0 {
		fmt.Fprintln(&text, "options", strings.Join(options, " "))
	}
	return text.String()
}
