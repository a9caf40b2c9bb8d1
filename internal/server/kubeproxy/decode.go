package kubeproxy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/json"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"paddock.dev/paddock/internal/kube"
)

const maxBody = 16 << 10

// strict reads YAML, and so JSON too. It refuses unknown and repeated fields.
var strict = json.NewSerializerWithOptions(json.DefaultMetaFactory, kube.Scheme, kube.Scheme, json.SerializerOptions{Yaml: true, Strict: true})

// decode reads a verb's options and sets their kind. The body may leave that out, or be empty.
func decode(w http.ResponseWriter, req *http.Request, opts runtime.Object) error {
	want, err := apiutil.GVKForObject(opts, kube.Scheme)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, req.Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("the limit is %d bytes", maxBody))
	}
	if err != nil {
		return apierrors.NewBadRequest("reading the body: " + err.Error())
	}
	if len(bytes.TrimSpace(body)) > 0 {
		_, got, err := strict.Decode(body, &want, opts)
		if err == nil && *got != want {
			err = fmt.Errorf("it is a %s of %s", got.Kind, got.GroupVersion())
		}
		if err != nil {
			return apierrors.NewBadRequest(fmt.Sprintf("the body is not a valid %s: %v", want.Kind, err))
		}
	}
	opts.GetObjectKind().SetGroupVersionKind(want)
	return nil
}
