package cli

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"paddock.dev/paddock/internal/gateway/apps"
)

const noneFound = "None found."

func (a *appProgram) lsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "ls", Short: "List apps", Args: asInUse}
	out := addOutputFlag(cmd)
	everywhere := cmd.Flags().BoolP("all-namespaces", "A", false, "list the apps of every namespace")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, c, err := a.open(cmd.Context())
		if err != nil {
			return err
		}
		namespace := a.cluster.namespace
		if *everywhere {
			namespace = ""
		}
		all, err := apps.List(ctx, c, namespace)
		if err != nil {
			return err
		}
		var objs []client.Object
		for _, w := range all {
			objs = append(objs, w.Object)
		}
		return a.show(out, objs, noneFound, func(i int) (row []cell) {
			w := all[i]
			if *everywhere {
				row = []cell{{"NAMESPACE", w.Object.GetNamespace()}}
			}
			return append(row, cell{"NAME", w.Object.GetName()}, cell{"KIND", string(w.Kind)},
				cell{"STATE", appState(w)}, cell{"READY", fmt.Sprintf("%d/%d", w.Ready, *w.Replicas)})
		})
	}
	return cmd
}

func appState(w apps.Workload) string {
	switch {
	case w.Paused():
		return "Paused"
	case *w.Replicas == 0:
		return "Stopped"
	case w.Ready < *w.Replicas:
		return "Starting"
	}
	return "Running"
}

func (a *appProgram) getCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "get NAME", Short: "Show an app's parts", Args: asInUse, ValidArgsFunction: cobra.NoFileCompletions}
	out := addOutputFlag(cmd)
	cmd.RunE = a.withApp(func(ctx context.Context, app apps.App, _ []string) error {
		d, err := app.Detail(ctx)
		if err != nil {
			return err
		}
		for _, refusal := range d.Refused {
			fmt.Fprintln(a.ErrOut, "note:", oneLine(refusal.Error()))
		}
		parts := slices.DeleteFunc([]client.Object{d.Deployment, d.StatefulSet, d.Job, d.Service, d.ConfigMap, d.Secret, d.Autoscaler},
			func(obj client.Object) bool { return reflect.ValueOf(obj).IsNil() })
		for i := 0; d.Ingresses != nil && i < len(d.Ingresses.Items); i++ {
			parts = append(parts, &d.Ingresses.Items[i])
		}
		return a.show(out, parts, noneFound, func(i int) []cell {
			return []cell{{"KIND", reflect.TypeOf(parts[i]).Elem().Name()}, {"NAME", parts[i].GetName()}}
		})
	})
	return cmd
}

func (a *appProgram) podsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "pods NAME", Short: "List an app's Pods", Args: asInUse, ValidArgsFunction: cobra.NoFileCompletions}
	out := addOutputFlag(cmd)
	cmd.RunE = a.withApp(func(ctx context.Context, app apps.App, _ []string) error {
		pods, _, err := app.Pods(ctx)
		if err != nil {
			return err
		}
		var objs []client.Object
		for _, pod := range pods {
			objs = append(objs, pod)
		}
		return a.show(out, objs, noneFound, func(i int) []cell { return podCells(pods[i]) })
	})
	return cmd
}

func podCells(pod *corev1.Pod) []cell {
	status, ready, restarts := string(pod.Status.Phase), 0, 0
	for _, container := range pod.Status.ContainerStatuses {
		restarts += int(container.RestartCount)
		if container.Ready {
			ready++
		} else if container.State.Waiting != nil {
			status = container.State.Waiting.Reason
		}
	}
	if pod.DeletionTimestamp != nil {
		status = "Terminating"
	}
	return []cell{
		{"NAME", pod.Name}, {"READY", fmt.Sprintf("%d/%d", ready, len(pod.Spec.Containers))},
		{"STATUS", status}, {"RESTARTS", strconv.Itoa(restarts)}, {"IP", pod.Status.PodIP},
	}
}
