package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// The types here are values of flags. Each refuses bad text while the flags are parsed.

// nameValue is the name of an object of one kind, with or without that kind before it.
type nameValue struct {
	kind *kind
	name *string
}

func (v *nameValue) String() string { return *v.name }
func (v *nameValue) Type() string   { return "name" }

func (v *nameValue) Set(text string) (err error) {
	*v.name, err = v.kind.parseName(text)
	return err
}

// ttlValue is a lease, which the API counts in whole seconds.
type ttlValue time.Duration

func (v *ttlValue) Type() string { return "duration" }

func (v *ttlValue) String() string {
	if *v == 0 {
		return ""
	}
	return time.Duration(*v).String()
}

func (v *ttlValue) Set(text string) error {
	ttl, err := time.ParseDuration(text)
	if err != nil || ttl < time.Second || ttl > math.MaxInt32*time.Second {
		return errors.New("use a time between a second and 68 years, such as 90s, 10m or 48h")
	}
	*v = ttlValue(ttl)
	return nil
}

// envValue collects KEY=VALUE pairs. The last value of a key wins.
type envValue []corev1.EnvVar

func (v *envValue) String() string { return "" }
func (v *envValue) Type() string   { return "KEY=VALUE" }

func (v *envValue) Set(text string) error {
	name, value, found := strings.Cut(text, "=")
	if !found || len(validation.IsRelaxedEnvVarName(name)) > 0 {
		return errors.New("use KEY=VALUE")
	}
	*v = slices.DeleteFunc(*v, func(e corev1.EnvVar) bool { return e.Name == name })
	*v = append(*v, corev1.EnvVar{Name: name, Value: value})
	return nil
}

// limitValue is one entry of a container's resource limits.
type limitValue struct {
	limits   *corev1.ResourceList
	name     corev1.ResourceName
	least    string // catches a forgotten unit, or "512m", which is half a byte
	examples string
}

func (v *limitValue) String() string { return "" }
func (v *limitValue) Type() string   { return "quantity" }

func (v *limitValue) Set(text string) error {
	limit, err := resource.ParseQuantity(text)
	if err != nil || limit.Cmp(resource.MustParse(v.least)) < 0 {
		return fmt.Errorf("use a quantity of at least %s, such as %s", v.least, v.examples)
	}
	if *v.limits == nil {
		*v.limits = corev1.ResourceList{}
	}
	(*v.limits)[v.name] = limit
	return nil
}

// intervalValue is a flag that takes a checkpoint interval.
type intervalValue string

func (v *intervalValue) String() string { return string(*v) }
func (*intervalValue) Type() string     { return "duration" }

func (v *intervalValue) Set(text string) error {
	*v = intervalValue(text)
	_, err := paddockv1.ParseCheckpointInterval(text)
	return err
}
