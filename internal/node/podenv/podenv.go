// Package podenv works out a container's environment and command line as a kubelet does.
package podenv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubectl/pkg/util/fieldpath"
	"k8s.io/kubectl/pkg/util/resource"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Input is what an environment depends on, apart from ConfigMaps and Secrets.
type Input struct {
	Pod       *corev1.Pod
	Container *corev1.Container
	// ImageEnv is the image's own environment, as NAME=value.
	ImageEnv      []string
	PodIP, HostIP string
	// Allocatable stands in for a limit that the container does not set.
	Allocatable corev1.ResourceList
	// Services must hold default/kubernetes and those of the Pod's namespace. Others are ignored.
	Services []corev1.Service
}

// Resolve returns the container's environment as NAME=value, sorted by name. From weakest to
// strongest it holds the image's variables, service links, envFrom and env. It reads each ConfigMap
// and Secret that the container names once, and nothing else; a node may not list those, so reader
// must not be a cache.
func Resolve(ctx context.Context, reader client.Reader, in Input) ([]string, error) {
	objects, err := fetch(ctx, reader, in.Pod.Namespace, in.Container)
	if err != nil {
		return nil, err
	}
	return environment(in, objects)
}

func environment(in Input, objects objects) ([]string, error) {
	e := expander{vars: serviceLinks(in.Pod, in.Services)}
	for _, from := range in.Container.EnvFrom {
		data, err := objects.data(wholeReference(from))
		for key, value := range data {
			if e.set(from.Prefix+key, value); e.full() {
				err = errTooLarge
				break
			}
		}
		if err != nil {
			return nil, fmt.Errorf("envFrom: %w", err)
		}
	}
	for _, v := range in.Container.Env {
		if v.ValueFrom == nil {
			e.vars[v.Name] = e.expand(v.Value)
		} else if value, ok, err := valueFrom(in, objects, v.ValueFrom); err != nil {
			return nil, fmt.Errorf("env %s: %w", v.Name, err)
		} else if ok {
			e.set(v.Name, value)
		}
		if e.full() {
			return nil, fmt.Errorf("env %s: %w", v.Name, errTooLarge)
		}
	}

	// The image's variables go in last, because $(NAME) in env does not see them.
	all := parse(in.ImageEnv)
	maps.Copy(all, e.vars)
	env := make([]string, 0, len(all))
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if strings.ContainsRune(all[name], 0) {
			return nil, fmt.Errorf("env %s: the value holds a NUL byte", name)
		}
		env = append(env, name+"="+all[name])
	}
	return env, nil
}

// valueFrom returns false for an optional key that is absent.
func valueFrom(in Input, objects objects, from *corev1.EnvVarSource) (value string, ok bool, err error) {
	switch {
	case from.FieldRef != nil:
		value, err = fieldValue(in, from.FieldRef.FieldPath)
		return value, true, err
	case from.ResourceFieldRef != nil:
		selector := *from.ResourceFieldRef
		if selector.ContainerName == "" {
			selector.ContainerName = in.Container.Name
		}
		value, err = ResourceValue(in.Pod, &selector, in.Allocatable)
		return value, true, err
	case from.ConfigMapKeyRef != nil, from.SecretKeyRef != nil:
		return objects.value(keyReference(from))
	}
	return "", false, errors.New("valueFrom supports only fieldRef, resourceFieldRef, configMapKeyRef and secretKeyRef")
}

func parse(env []string) map[string]string {
	vars := make(map[string]string, len(env))
	for _, pair := range env {
		if name, value, ok := strings.Cut(pair, "="); ok {
			vars[name] = value
		}
	}
	return vars
}

func fieldValue(in Input, path string) (string, error) {
	switch path {
	case "spec.nodeName":
		return in.Pod.Spec.NodeName, nil
	case "spec.serviceAccountName":
		return in.Pod.Spec.ServiceAccountName, nil
	case "status.podIP", "status.podIPs":
		return in.PodIP, nil
	case "status.hostIP", "status.hostIPs":
		return in.HostIP, nil
	}
	return fieldpath.ExtractFieldPathAsString(in.Pod, path)
}

// ResourceValue returns the request or limit that selector names. A limit that the container does
// not set is the Pod's, or else what the node can allocate.
func ResourceValue(pod *corev1.Pod, selector *corev1.ResourceFieldSelector, allocatable corev1.ResourceList) (string, error) {
	containers := slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers)
	i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == selector.ContainerName })
	if i < 0 {
		return "", fmt.Errorf("resourceFieldRef: the Pod has no container %q", selector.ContainerName)
	}
	container := &containers[i]
	var podLimits corev1.ResourceList
	if pod.Spec.Resources != nil {
		podLimits = pod.Spec.Resources.Limits
	}
	limits := corev1.ResourceList{}
	for _, list := range []corev1.ResourceList{allocatable, podLimits, container.Resources.Limits} {
		for name, quantity := range list {
			if !quantity.IsZero() {
				limits[name] = quantity
			}
		}
	}
	container.Resources.Limits = limits
	return resource.ExtractContainerResourceValue(selector, container)
}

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
