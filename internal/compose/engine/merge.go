package engine

import (
	"encoding/json"
	"reflect"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
)

// mergeOptions translates policy.toFieldPath into the older policy.mergeOptions.
func mergeOptions(policy *xpv1.PatchPolicy) *xpv1.MergeOptions {
	switch policy.ToFieldPath {
	case "ForceMergeObjects":
		return &xpv1.MergeOptions{}
	case "ForceMergeObjectsAppendArrays", "AppendArray":
		return &xpv1.MergeOptions{AppendSlice: true}
	case "MergeObjects", "MergeObject":
		return &xpv1.MergeOptions{KeepMapValues: true}
	case "MergeObjectsAppendArrays":
		return &xpv1.MergeOptions{KeepMapValues: true, AppendSlice: true}
	}
	return policy.MergeOptions
}

// merge returns source merged into target. It reuses the memory of both.
func merge(target, source any, options xpv1.MergeOptions) any {
	switch target := target.(type) {
	case map[string]any:
		if source, ok := source.(map[string]any); ok {
			for key, value := range source {
				target[key] = merge(target[key], value, options)
			}
			return target
		}
	case []any:
		if source, ok := source.([]any); ok && options.AppendSlice {
			return appendMissing(target, source)
		}
	}
	if options.KeepMapValues && !isEmpty(target) {
		return target
	}
	return source
}

func appendMissing(target, source []any) []any {
	key := func(item any) string {
		text, _ := json.Marshal(item) // It came from JSON.
		return string(text)
	}
	present := make(map[string]bool, len(target))
	for _, item := range target {
		present[key(item)] = true
	}
	for _, item := range source {
		if !present[key(item)] {
			target = append(target, item)
		}
	}
	return target
}

func isEmpty(value any) bool {
	switch value := value.(type) {
	case nil:
		return true
	case map[string]any:
		return len(value) == 0
	case []any:
		return len(value) == 0
	}
	return reflect.ValueOf(value).IsZero()
}
