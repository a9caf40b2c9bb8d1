package fieldpath

import (
	"fmt"
	"maps"
	"slices"
)

// MaxIndex is the highest index that Set writes.
const MaxIndex = 1024

// Get returns the value at the path. Null is a value, but nothing is found below it.
func (p Path) Get(root any) (value any, found bool, err error) {
	value = root
	for i, segment := range p {
		if value == nil {
			return nil, false, nil
		}
		switch segment := segment.(type) {
		case string:
			object, ok := value.(map[string]any)
			if !ok {
				return nil, false, p.notA("an object", i)
			}
			if value, ok = object[segment]; !ok {
				return nil, false, nil
			}
		case int:
			array, ok := value.([]any)
			if !ok {
				return nil, false, p.notA("an array", i)
			}
			if segment >= len(array) {
				return nil, false, nil
			}
			value = array[segment]
		default:
			return nil, false, fmt.Errorf("cannot read %s: it has a wildcard", p)
		}
	}
	return value, true, nil
}

// Text returns the string at the path, or "" if there is none.
func (p Path) Text(root any) string {
	value, _, _ := p.Get(root)
	text, _ := value.(string)
	return text
}

// Set writes a value, making parents and padding arrays with null. If it fails, root is unchanged.
func (p Path) Set(root map[string]any, value any) error {
	_, err := p.set(root, 0, value)
	return err
}

func (p Path) set(parent any, i int, value any) (any, error) {
	if i == len(p) {
		return value, nil
	}
	switch segment := p[i].(type) {
	case string:
		object, ok := parent.(map[string]any)
		if parent == nil {
			object = map[string]any{}
		} else if !ok {
			return nil, p.notA("an object", i)
		}
		child, err := p.set(object[segment], i+1, value)
		if err == nil {
			object[segment] = child
		}
		return object, err
	case int:
		array, ok := parent.([]any)
		if !ok && parent != nil {
			return nil, p.notA("an array", i)
		}
		if segment > MaxIndex {
			return nil, fmt.Errorf("cannot write %s: the highest index is %d", p, MaxIndex)
		}
		array = append(array, make([]any, max(0, segment+1-len(array)))...)
		child, err := p.set(array[segment], i+1, value)
		if err == nil {
			array[segment] = child
		}
		return array, err
	}
	return nil, fmt.Errorf("cannot write %s: it has a wildcard", p)
}

// Delete removes the key that the path ends in, if it is there.
func (p Path) Delete(root any) {
	parent, _, _ := p[:len(p)-1].Get(root)
	object, _ := parent.(map[string]any)
	if key, ok := p[len(p)-1].(string); ok {
		delete(object, key)
	}
}

// Expand returns a path for each element or key of root that the wildcards match.
func (p Path) Expand(root any) ([]Path, error) {
	i := slices.Index(p, Segment(Wildcard{}))
	if i < 0 {
		return []Path{p}, nil
	}
	parent, _, err := p[:i].Get(root)
	if err != nil {
		return nil, err
	}
	var matches []Segment
	switch parent := parent.(type) {
	case nil:
	case []any:
		for index := range parent {
			matches = append(matches, index)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(parent)) {
			matches = append(matches, key)
		}
	default:
		return nil, p.notA("an array or an object", i)
	}
	var paths []Path
	for _, match := range matches {
		more, err := slices.Concat(p[:i], Path{match}, p[i+1:]).Expand(root)
		if err != nil {
			return nil, err
		}
		paths = append(paths, more...)
	}
	return paths, nil
}

func (p Path) notA(what string, i int) error {
	return fmt.Errorf("%s: %q is not %s", p, p[:i].String(), what)
}
