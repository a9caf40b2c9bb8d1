// Package fakeapi runs a reconciler in tests against an imitation of the API server whose races are
// chosen by a seed: a cache that lags, replies that are lost, writes that land late, workers that
// overtake each other, and restarts. It holds one namespace, and time passes only when told to.
package fakeapi

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Change is one write. Old is nil for a creation, and New for a deletion.
type Change struct {
	Old, New client.Object
}

// Sim is an API server, one controller's cache of it, and that controller's queue.
type Sim struct {
	// Check sees every write once it has been made.
	Check func(Change)
	// Meanwhile lets the world move on in the middle of a pass, before each request.
	Meanwhile func()
	// Faulty makes one write in five go wrong.
	Faulty bool

	rand    *rand.Rand
	now     time.Time
	version int
	stored  store
	late    []lateWrite

	process
}

// lateWrite was reported as failed and has yet to land.
type lateWrite struct {
	to   key
	land func()
}

// New returns an empty Sim.
func New(seed uint64) *Sim {
	return &Sim{rand: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(1e9, 0), stored: store{}, Meanwhile: func() {}}
}

// Now returns the simulated time.
func (s *Sim) Now() time.Time { return s.now }

// IntN returns a number below n that the seed decides.
func (s *Sim) IntN(n int) int { return s.rand.IntN(n) }

// All returns copies of the stored objects of one kind, oldest first.
func All[T client.Object](s *Sim) (all []T) {
	for _, obj := range s.stored.sorted(reflect.TypeFor[T]()) {
		all = append(all, obj.DeepCopyObject().(T))
	}
	return all
}

// Put creates or overwrites an object, as someone other than the controller.
func (s *Sim) Put(obj client.Object) {
	s.version++
	old := s.stored[keyOf(obj)]
	if old == nil {
		obj.SetUID(types.UID(fmt.Sprintf("%08d", s.version)))
		obj.SetCreationTimestamp(metav1.NewTime(s.now))
	}
	obj.SetResourceVersion(strconv.Itoa(s.version))
	s.record(Change{old, obj.DeepCopyObject().(client.Object)})
}

// Remove deletes a stored object, as someone other than the controller.
func (s *Sim) Remove(obj client.Object) {
	// No write is so late that it outlasts the whole life of the object that its retry made.
	s.late = slices.DeleteFunc(s.late, func(w lateWrite) bool { return w.to == keyOf(obj) })
	s.record(Change{Old: s.stored[keyOf(obj)]})
}

func (s *Sim) record(c Change) {
	s.stored.apply(c)
	s.uncached = append(s.uncached, c)
	s.Check(c)
}

// LandLateWrites lets every write that is still under way reach the server.
func (s *Sim) LandLateWrites() {
	for len(s.late) > 0 {
		write := s.late[0]
		s.late = s.late[1:]
		write.land()
	}
}

var errTimeout = errors.New("timed out")

// send carries one of the controller's writes to the server, and the result back into obj.
func (s *Sim) send(obj client.Object, write func(sent client.Object) error) error {
	s.Meanwhile()
	sent := obj.DeepCopyObject().(client.Object)
	if s.Faulty && s.IntN(5) == 0 {
		switch lose := func() { _ = write(sent) }; s.IntN(3) {
		case 0:
			lose()
		case 1:
			s.late = append(s.late, lateWrite{keyOf(obj), lose})
		}
		return errTimeout
	}
	if err := write(sent); err != nil {
		return err
	}
	s.written[keyOf(obj)] = len(s.uncached)
	copyInto(obj, sent)
	return nil
}

// current returns the stored namesake of obj, if it has the given version and UID. "" is any.
func (s *Sim) current(obj client.Object, version string, uid types.UID) (client.Object, error) {
	stored := s.stored[keyOf(obj)]
	switch {
	case stored == nil:
		return nil, apierrors.NewNotFound(schema.GroupResource{}, obj.GetName())
	case version != "" && version != stored.GetResourceVersion(), uid != "" && uid != stored.GetUID():
		return nil, apierrors.NewConflict(schema.GroupResource{}, obj.GetName(), errors.New("it has changed"))
	}
	return stored, nil
}

type key struct {
	kind reflect.Type
	name string
}

func keyOf(obj client.Object) key { return key{reflect.TypeOf(obj), obj.GetName()} }

func (c Change) key() key {
	if c.New != nil {
		return keyOf(c.New)
	}
	return keyOf(c.Old)
}

type store map[key]client.Object

func (s store) apply(c Change) {
	if s[c.key()] = c.New; c.New == nil {
		delete(s, c.key())
	}
}

// sorted returns the objects of one kind, or of every kind if it is nil, oldest first.
func (s store) sorted(kind reflect.Type) []client.Object {
	objs := slices.DeleteFunc(slices.Collect(maps.Values(s)), func(obj client.Object) bool { return kind != nil && reflect.TypeOf(obj) != kind })
	slices.SortFunc(objs, func(a, b client.Object) int { return strings.Compare(string(a.GetUID()), string(b.GetUID())) })
	return objs
}

func copyInto(dst, src client.Object) {
	reflect.ValueOf(dst).Elem().Set(reflect.ValueOf(src.DeepCopyObject()).Elem())
}
