package cli

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestExplain(t *testing.T) {
	sandboxes, snapshots := schema.GroupResource{Resource: "sandboxes"}, schema.GroupResource{Resource: "sandboxsnapshots"}
	dial := func(err error) error { return &url.Error{Op: "Get", Err: &net.OpError{Op: "dial", Err: err}} }
	lacksSomething := apierrors.NewNotFound(sandboxes, "dev")
	lacksSomething.ErrStatus.Message = "its snapshot is missing"
	lacksSomething.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: "SnapshotNotFound"}}

	for want, err := range map[string]error{
		"Paddock is not running at HOST":          dial(syscall.ECONNREFUSED),
		"cannot reach HOST: no route to host":     dial(syscall.EHOSTUNREACH),
		"HOST does not accept":                    apierrors.NewUnauthorized("no"),
		`no sandbox "dev" in namespace "team"`:    fmt.Errorf("wrapped: %w", apierrors.NewNotFound(sandboxes, "dev")),
		`"paddock ls snapshots" lists them`:       apierrors.NewNotFound(snapshots, "s"),
		`or run "paddock rm snapshot/s"`:          apierrors.NewAlreadyExists(snapshots, "s"),
		`"paddock pool ls" lists them`:            apierrors.NewNotFound(schema.GroupResource{Resource: "sandboxwarmpools"}, "p"),
		`or run "paddock template rm t"`:          apierrors.NewAlreadyExists(schema.GroupResource{Resource: "sandboxtemplates"}, "t"),
		"does not serve sandboxes":                apierrors.NewGenericServerResponse(http.StatusNotFound, "get", sandboxes, "dev", "", 0, true),
		"its snapshot is missing":                 lacksSomething,
		`namespaces "team" not found`:             apierrors.NewNotFound(schema.GroupResource{Resource: "namespaces"}, "team"),
		"a message that is already the whole one": apierrors.NewBadRequest("a message that is already the whole one"),
	} {
		if got := explain(err, "HOST", "team"); !strings.Contains(got, want) {
			t.Errorf("explain(%v) = %q, which lacks %q", err, got, want)
		}
	}
}
