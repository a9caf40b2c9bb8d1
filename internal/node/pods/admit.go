package pods

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"paddock.dev/paddock/internal/node/runtime"
	"paddock.dev/paddock/internal/node/volume"
)

// honoured lists, by type, the fields that a node obeys or that do not concern it. Any other field
// that is set is refused, so one that Kubernetes adds later is never silently ignored. Types that
// are not listed are honoured whole.
var honoured = map[reflect.Type]string{
	reflect.TypeFor[corev1.PodSpec](): `volumes initContainers containers restartPolicy terminationGracePeriodSeconds
		activeDeadlineSeconds dnsPolicy dnsConfig nodeSelector serviceAccountName serviceAccount
		automountServiceAccountToken nodeName securityContext imagePullSecrets hostname subdomain
		setHostnameAsFQDN hostnameOverride hostAliases affinity schedulerName tolerations priorityClassName
		priority preemptionPolicy topologySpreadConstraints schedulingGates readinessGates runtimeClassName
		enableServiceLinks overhead os resources hostUsers`,
	reflect.TypeFor[corev1.PodSecurityContext](): `runAsUser runAsGroup runAsNonRoot supplementalGroups
		supplementalGroupsPolicy fsGroup fsGroupChangePolicy seccompProfile appArmorProfile`,
	reflect.TypeFor[corev1.Container](): `name image imagePullPolicy command args workingDir ports env envFrom resources
		resizePolicy restartPolicy volumeMounts livenessProbe readinessProbe startupProbe lifecycle
		terminationMessagePath terminationMessagePolicy securityContext`,
	reflect.TypeFor[corev1.SecurityContext](): `capabilities runAsUser runAsGroup runAsNonRoot readOnlyRootFilesystem
		allowPrivilegeEscalation procMount seccompProfile appArmorProfile`,
	reflect.TypeFor[corev1.ContainerPort]():        `name containerPort protocol`,
	reflect.TypeFor[corev1.ResourceRequirements](): `limits requests`,
	reflect.TypeFor[corev1.Lifecycle]():            `postStart preStop`,
	reflect.TypeFor[corev1.LifecycleHandler]():     `exec httpGet sleep`,
	reflect.TypeFor[corev1.HTTPGetAction]():        `path port scheme httpHeaders`,
	reflect.TypeFor[corev1.TCPSocketAction]():      `port`,
	reflect.TypeFor[corev1.GRPCAction]():           `port service`,
	reflect.TypeFor[corev1.EnvVarSource]():         `fieldRef resourceFieldRef configMapKeyRef secretKeyRef`,
	// gVisor confines a container more than a runtime's default profile does.
	reflect.TypeFor[corev1.SeccompProfile]():  `type`,
	reflect.TypeFor[corev1.AppArmorProfile](): `type`,

	// hostPath is left out on purpose: it is a hole in the sandbox.
	reflect.TypeFor[corev1.VolumeSource]():                      `emptyDir configMap secret downwardAPI projected persistentVolumeClaim`,
	reflect.TypeFor[corev1.EmptyDirVolumeSource]():              `medium sizeLimit`,
	reflect.TypeFor[corev1.ConfigMapVolumeSource]():             `items defaultMode optional`,
	reflect.TypeFor[corev1.SecretVolumeSource]():                `secretName items defaultMode optional`,
	reflect.TypeFor[corev1.DownwardAPIVolumeSource]():           `items defaultMode`,
	reflect.TypeFor[corev1.ProjectedVolumeSource]():             `sources defaultMode`,
	reflect.TypeFor[corev1.PersistentVolumeClaimVolumeSource](): `claimName readOnly`,
	reflect.TypeFor[corev1.VolumeProjection]():                  `configMap secret downwardAPI serviceAccountToken`,
	reflect.TypeFor[corev1.ConfigMapProjection]():               `items optional`,
	reflect.TypeFor[corev1.SecretProjection]():                  `items optional`,
	reflect.TypeFor[corev1.DownwardAPIProjection]():             `items`,
	reflect.TypeFor[corev1.ServiceAccountTokenProjection]():     `audience expirationSeconds path`,
	reflect.TypeFor[corev1.KeyToPath]():                         `key path mode`,
	reflect.TypeFor[corev1.DownwardAPIVolumeFile]():             `path fieldRef resourceFieldRef mode`,
	// A volume has no mounts beneath it, so read-only is always recursive.
	reflect.TypeFor[corev1.VolumeMount](): `name readOnly recursiveReadOnly mountPath subPath subPathExpr mountPropagation`,
}

// refusals lists why this node will not run a Pod.
func (n *Node) refusals(pod *corev1.Pod) field.ErrorList {
	if owner := metav1.GetControllerOf(pod); n.BesideKubelet && owner != nil && owner.Kind == "DaemonSet" {
		return field.ErrorList{field.Forbidden(field.NewPath("metadata", "ownerReferences"), "the host's kubelet runs the Pods of DaemonSets")}
	}
	return unsupported(pod)
}

// unsupported lists what the Pod asks for that a Paddock node cannot honour.
func unsupported(pod *corev1.Pod) field.ErrorList {
	spec := field.NewPath("spec")
	errs := append(unknownFields(reflect.ValueOf(pod.Spec), spec), volume.Unsupported(pod)...)
	if n := len(startOrder(pod)); n > runtime.MaxContainers {
		errs = append(errs, field.TooMany(spec.Child("containers"), n, runtime.MaxContainers))
	}
	return errs
}

// editedInPlace reports whether a container has been given another image or other resources.
func editedInPlace(before, after *corev1.Pod) bool {
	return before.Generation != after.Generation && !equality.Semantic.DeepEqual(startOrder(before), startOrder(after))
}

func unknownFields(v reflect.Value, path *field.Path) (errs field.ErrorList) {
	if resources, ok := reflect.TypeAssert[corev1.ResourceList](v); ok {
		return unknownResources(resources, path)
	}
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			return unknownFields(v.Elem(), path)
		}
	case reflect.Slice:
		for i := range v.Len() {
			errs = append(errs, unknownFields(v.Index(i), path.Index(i))...)
		}
	case reflect.Struct:
		known, listed := honoured[v.Type()]
		for member, value := range v.Fields() {
			name, _, _ := strings.Cut(member.Tag.Get("json"), ",")
			switch {
			case !member.IsExported() || isUnset(value):
			case name == "":
				errs = append(errs, unknownFields(value, path)...)
			case listed && !slices.Contains(strings.Fields(known), name):
				errs = append(errs, field.Forbidden(path.Child(name), "not supported"))
			default:
				errs = append(errs, unknownFields(value, path.Child(name))...)
			}
		}
	}
	return errs
}

// isUnset takes `privileged: false` and an empty list as asking for nothing, but not `mode: 0`.
func isUnset(v reflect.Value) bool {
	if v.Kind() == reflect.Slice {
		return v.Len() == 0
	}
	return v.IsZero() || reflect.Indirect(v).IsZero() && !reflect.Indirect(v).CanInt()
}

func unknownResources(resources corev1.ResourceList, path *field.Path) (errs field.ErrorList) {
	for _, name := range slices.Sorted(maps.Keys(resources)) {
		if name != corev1.ResourceCPU && name != corev1.ResourceMemory && name != corev1.ResourceEphemeralStorage {
			errs = append(errs, field.Forbidden(path.Key(string(name)), fmt.Sprintf("a sandbox has no %s", name)))
		}
	}
	return errs
}
