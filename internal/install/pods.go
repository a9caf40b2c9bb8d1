package install

import (
	"fmt"
	"net/url"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/manifest"
)

func configureServer(pod *corev1.PodSpec, spec *paddockv1.InstallationSpec, image string) {
	place(pod, spec.Infra)
	c := configure(pod, spec, image)
	c.Args = append(c.Args, "--sandbox-domain="+spec.SandboxDomain)
	for _, p := range partsOf(spec) {
		if !p.on {
			c.Args = append(c.Args, "--"+p.flag+"=false")
		}
	}
}

func configureNode(pod *corev1.PodSpec, spec *paddockv1.InstallationSpec, image string) {
	place(pod, spec.Workloads)
	node, c := spec.Node, configure(pod, spec, image)
	c.Args = append(c.Args, "--data-dir="+node.DataDir, "--cluster-cidr="+node.PodCIDR,
		fmt.Sprint("--port=", node.Port), fmt.Sprint("--share=", node.SharePercent))
	if node.CheckpointInterval != "" {
		c.Args = append(c.Args, "--checkpoint-interval="+node.CheckpointInterval)
	}
	if spec.ClusterDNS != "" {
		c.Args = append(c.Args, "--cluster-dns="+spec.ClusterDNS)
	}
	for _, probe := range []*corev1.Probe{c.StartupProbe, c.LivenessProbe, c.ReadinessProbe} {
		probe.HTTPGet.Port = intstr.FromInt32(node.Port + 1)
	}
	mountHost(pod, "data", node.DataDir, corev1.MountPropagationBidirectional)
}

// configure sets what the server and the node have in common, and returns the container.
func configure(pod *corev1.PodSpec, spec *paddockv1.InstallationSpec, image string) *corev1.Container {
	c := &pod.Containers[0]
	c.Image, c.Args = image, append(c.Args, "--cluster-domain="+spec.ClusterDomain, "--bucket="+spec.Bucket)
	if bucket, err := url.Parse(spec.Bucket); err == nil && bucket.Scheme == "file" {
		mountHost(pod, "bucket", bucket.Path, corev1.MountPropagationHostToContainer)
		pod.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(0))} // Only root may read a snapshot.
	}
	if spec.EnvSecret != "" {
		c.EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{Name: spec.EnvSecret}}}
	}
	return c
}

// cleanerFor returns the Pod that removes all that a Paddock node has left on its host.
func cleanerFor(node *corev1.Node, dataDir, image string) (objects, error) {
	pod, err := manifest.ReadFS(manifests, "manifests/cleaner.yaml")
	if err != nil {
		return nil, err
	}
	return pod, edit(pod, "Pod", func(p *corev1.Pod) {
		p.Name, p.Spec.NodeName = cleanerName(node), node.Annotations[paddockv1.HostAnnotation]
		p.OwnerReferences = []metav1.OwnerReference{ownedBy(node)}
		c := &p.Spec.Containers[0]
		c.Image, c.Args = image, append(c.Args, "--data-dir="+dataDir)
		mountHost(&p.Spec, "data", path.Dir(dataDir), corev1.MountPropagationBidirectional)
	})
}

func cleanerName(node *corev1.Node) string { return "clean-" + node.Name }

// place adds to a Pod's own selector and tolerations. The selector is what keeps it off Paddock nodes.
func place(pod *corev1.PodSpec, placement paddockv1.NodePlacement) {
	pod.NodeSelector = labels.Merge(pod.NodeSelector, placement.NodeSelector)
	pod.Affinity = placement.Affinity
	for _, t := range placement.Tolerations {
		if !slices.ContainsFunc(pod.Tolerations, func(has corev1.Toleration) bool { return has.MatchToleration(&t) }) {
			pod.Tolerations = append(pod.Tolerations, t)
		}
	}
}

// mountHost shows the first container a directory of the host, at the same path.
func mountHost(pod *corev1.PodSpec, name, dir string, propagation corev1.MountPropagationMode) {
	pod.Volumes = append(pod.Volumes, corev1.Volume{
		Name: name, HostPath: &corev1.HostPathVolumeSource{Path: dir, Type: new(corev1.HostPathDirectoryOrCreate)},
	})
	c := &pod.Containers[0]
	c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: dir, MountPropagation: &propagation})
}
