// Package podenv works out a container's environment and command line as a kubelet does.
package podenv

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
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
