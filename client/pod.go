package client

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// ContainerName names the one container of a sandbox that is created from an image.
const ContainerName = "main"

// ImagePod returns the Pod of a sandbox from an image: the base image if it is empty, idle if there
// is no command. The command's words are taken literally.
func ImagePod(image string, command []string) corev1.PodSpec {
	restart := corev1.RestartPolicyNever
	if len(command) == 0 {
		// Most images default to a shell or an interpreter, which exits at once without a terminal.
		command, restart = []string{"sleep", "infinity"}, corev1.RestartPolicyAlways
	}
	main := corev1.Container{Name: ContainerName, Image: cmp.Or(image, paddockv1.BaseImage), ImagePullPolicy: corev1.PullIfNotPresent}
	for _, word := range command {
		main.Command = append(main.Command, literal(word))
	}
	return corev1.PodSpec{
		RuntimeClassName:              new(paddockv1.RuntimeClassName),
		AutomountServiceAccountToken:  new(false),
		EnableServiceLinks:            new(false),
		TerminationGracePeriodSeconds: new(int64(2)),
		RestartPolicy:                 restart,
		Containers:                    []corev1.Container{main},
	}
}

func blueprint(opts CreateOptions) agentsv1.SandboxBlueprint {
	pod := ImagePod(opts.Image, opts.Command)
	main := &pod.Containers[0]
	main.Resources = opts.Resources
	for _, variable := range opts.Env {
		variable.Value = literal(variable.Value)
		main.Env = append(main.Env, variable)
	}
	return agentsv1.SandboxBlueprint{PodTemplate: agentsv1.PodTemplate{Spec: pod}}
}

// literal protects text in a Pod's command or environment, where Kubernetes would replace $(NAME)
// by a variable and $$ by $.
func literal(text string) string { return strings.ReplaceAll(text, "$", "$$") }
