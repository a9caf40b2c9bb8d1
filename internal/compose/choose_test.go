package compose

import (
	"strings"
	"testing"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
	"paddock.dev/paddock/internal/compose/xrd"
	"paddock.dev/paddock/internal/manifest"
	"paddock.dev/paddock/internal/testenv"
)

func compositeWith(t *testing.T, spec string) xrd.Composite {
	objects, err := manifest.Read(strings.NewReader("{apiVersion: t.dev/v1, kind: XApp, spec: {" + spec + "}}"))
	testenv.Must(t, err)
	return xrd.Guess(objects[0])
}

func TestChooseComposition(t *testing.T) {
	of := func(name, kind string) xpv1.Composition {
		return xpv1.Composition{Name: name, Labels: map[string]string{"is": name}, Spec: xpv1.CompositionSpec{
			CompositeTypeRef: xpv1.TypeReference{APIVersion: "t.dev/v1", Kind: kind},
		}}
	}
	all := []xpv1.Composition{of("a", "XApp"), of("b", "XApp"), of("other", "XOther")}
	a := &xpv1.Reference{Name: "a"}
	for _, c := range []struct {
		spec string
		def  xpv1.Definition
		want string
	}{
		{"compositionRef: {name: b}", xpv1.Definition{EnforcedCompositionRef: a}, "a"},
		{"compositionRef: {name: b}, compositionSelector: {matchLabels: {is: a}}", xpv1.Definition{DefaultCompositionRef: a}, "b"},
		{"", xpv1.Definition{DefaultCompositionRef: a}, "a"},
		{"compositionSelector: {matchLabels: {is: b}}", xpv1.Definition{DefaultCompositionRef: a}, "b"},
		{"compositionSelector: {matchLabels: {is: other}}", xpv1.Definition{DefaultCompositionRef: a}, ""},
		{"compositionRef: {name: other}", xpv1.Definition{}, ""},
	} {
		got, err := chooseComposition(compositeWith(t, c.spec), &xpv1.CompositeResourceDefinitionSpec{Definition: c.def}, all)
		if (err != nil) != (c.want == "") || err == nil && got.Name != c.want {
			t.Errorf("%s: got %v, %v, want %q", c.spec, got, err, c.want)
		}
	}
}

func TestRevisions(t *testing.T) {
	var history []xpv1.CompositionRevision
	revise := func(channel string) *xpv1.CompositionRevision {
		revision, err := newRevision(&xpv1.Composition{Name: "c", Labels: map[string]string{"channel": channel}}, history)
		testenv.Must(t, err)
		return revision
	}
	history = append(history, *revise("stable"))
	history = append(history, *revise("beta"))
	stable, beta := history[0].Name, history[1].Name
	if same, back := revise("beta"), revise("stable"); same.Spec.Revision != 2 || back.Name != stable || back.Spec.Revision != 3 {
		t.Errorf("no change gives revision %d, and going back gives %s at %d", same.Spec.Revision, back.Name, back.Spec.Revision)
	}
	const manual = "compositionUpdatePolicy: Manual, compositionRevisionRef: {name: "
	for spec, want := range map[string]string{
		"compositionRevisionRef: {name: " + stable + "}":                beta,
		"compositionRevisionSelector: {matchLabels: {channel: stable}}": stable,
		"compositionRevisionSelector: {matchLabels: {channel: none}}":   "",
		manual + stable + "}":     stable,
		manual + "other-1234567}": beta,
		manual + "c-1234567}":     "",
	} {
		got, err := chooseRevision(compositeWith(t, spec), "c", history)
		if (err != nil) != (want == "") || err == nil && got.Name != want {
			t.Errorf("%s: got %v, %v, want %q", spec, got, err, want)
		}
	}
}
