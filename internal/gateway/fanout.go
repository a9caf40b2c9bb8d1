package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"paddock.dev/paddock/internal/gateway/apps"
	"paddock.dev/paddock/internal/gateway/cluster"
	"paddock.dev/paddock/internal/gateway/protocol"
)

// clusterTimeout is how long each cluster has to answer a call that spans clusters.
const clusterTimeout = 5 * time.Second

// answer is what one cluster said. With a value, withheld says what the caller may not see of it.
type answer[T any] struct {
	cluster  string
	value    T
	withheld []error
	err      error
}

// fanOut asks every cluster at once, or just the chosen one.
func fanOut[T any](ctx context.Context, c call, ask func(context.Context, *cluster.Client) (T, []error, error)) ([]answer[T], error) {
	members, err := c.members(ctx)
	if err != nil {
		return nil, err
	}
	timeout := clusterTimeout
	if deadline, ok := ctx.Deadline(); ok {
		timeout = min(timeout, time.Until(deadline)*4/5) // Leave time to reply before the caller's deadline.
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	answers := make([]answer[T], len(members))
	var group sync.WaitGroup
	for i, member := range members {
		group.Go(func() {
			a := &answers[i]
			a.cluster = member.Name
			target, err := member.Open(ctx)
			if err != nil {
				a.err = maskNotFound(err)
				return
			}
			a.value, a.withheld, a.err = ask(ctx, target)
		})
	}
	group.Wait()
	return answers, nil
}

// maskNotFound keeps a 404 from a server that is not Kubernetes from being taken for a missing app.
func maskNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return errors.New(err.Error())
	}
	return err
}

func (c call) members(ctx context.Context) ([]cluster.Member, error) {
	if c.chosen == "" {
		return c.clusters.All(ctx)
	}
	member, err := c.clusters.Get(ctx, c.chosen)
	return []cluster.Member{member}, err
}

// combine returns the answers that hold a value, and names each cluster that may hold more. A cluster
// that did not answer fails the call. One that refused the caller does so only if none had a value.
func combine[T any](answers []answer[T]) (found []answer[T], remark string, err error) {
	var remarks []string
	var unreachable, refused bool
	for _, a := range answers {
		switch {
		case a.err == nil:
			found = append(found, a)
			for _, err := range a.withheld {
				remarks = append(remarks, fmt.Sprintf("cluster %q left out a part: %v", a.cluster, err))
			}
		case apierrors.IsNotFound(a.err):
		case apierrors.IsForbidden(a.err):
			refused, remarks = true, append(remarks, fmt.Sprintf("cluster %q refused: %v", a.cluster, a.err))
		default:
			unreachable, remarks = true, append(remarks, fmt.Sprintf("cluster %q did not answer: %v", a.cluster, a.err))
		}
	}
	remark = strings.Join(remarks, "; ")
	switch {
	case len(answers) == 1 && isBusy(answers[0].err):
		err = answers[0].err
	case unreachable:
		err = errors.New(remark)
	case refused && len(found) == 0:
		err = &apierrors.StatusError{ErrStatus: metav1.Status{Code: http.StatusForbidden, Message: remark}}
	}
	return found, remark, err
}

func listNamespaces(ctx context.Context, c call) (protocol.Fields, error) {
	answers, err := fanOut(ctx, c, func(ctx context.Context, target *cluster.Client) (list corev1.NamespaceList, _ []error, err error) {
		err = target.List(ctx, &list)
		return list, nil, err
	})
	if err != nil {
		return nil, err
	}
	found, remark, err := combine(answers)
	holders := map[string]string{}
	for _, a := range found {
		for _, namespace := range a.value.Items {
			holders[namespace.Name] = strings.TrimPrefix(holders[namespace.Name]+","+a.cluster, ",")
		}
	}
	return protocol.Fields{"data": holders, "msg": remark}, err
}

// findApp makes a method that replies with an entry for each cluster that has an app.
func findApp(describe func(context.Context, apps.App) (protocol.Fields, []error, error)) method {
	return func(ctx context.Context, c call) (protocol.Fields, error) {
		key, err := c.key()
		if err != nil {
			return nil, err
		}
		answers, err := fanOut(ctx, c, func(ctx context.Context, target *cluster.Client) (protocol.Fields, []error, error) {
			return describe(ctx, apps.Open(target, key))
		})
		if err != nil {
			return nil, err
		}
		found, remark, err := combine(answers)
		if err == nil && len(found) == 0 {
			return nil, apps.NotFound(key.Name)
		}
		var entries []protocol.Fields
		for _, a := range found {
			a.value["clusterName"] = a.cluster
			entries = append(entries, a.value)
		}
		return protocol.Fields{"data": entries, "msg": remark}, err
	}
}

func appDetail(ctx context.Context, app apps.App) (protocol.Fields, []error, error) {
	d, err := app.Detail(ctx)
	return protocol.Fields{
		"deployment": d.Deployment, "statefulSet": d.StatefulSet, "job": d.Job, "service": d.Service,
		"ingressList": d.Ingresses, "configMap": d.ConfigMap, "secret": d.Secret, "horizontalPodAutoscaler": d.Autoscaler,
	}, d.Refused, err
}

func appPods(ctx context.Context, app apps.App) (protocol.Fields, []error, error) {
	pods, storage, err := app.Pods(ctx)
	return protocol.Fields{"podList": pods, "storeAmount": storage}, nil, err
}
