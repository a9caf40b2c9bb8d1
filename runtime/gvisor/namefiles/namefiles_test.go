package namefiles

import "testing"

func TestUpdate(t *testing.T) {
	const before, now = "127.0.0.1\tlocalhost\n10.0.0.5\ta\n", "127.0.0.1\tlocalhost\n10.0.0.9\tb\n"
	for _, test := range []struct{ name, file, text, before, now, want string }{
		{"untouched", "hosts", before, before, now, now},
		{"an added entry", "hosts", before + "127.0.0.9 queue\n", before, now, now + "127.0.0.9 queue\n"},
		{"an alias", "hosts", "10.0.0.5  a api.test # a is 10.0.0.5\n", before, now, "10.0.0.9  b api.test # a is 10.0.0.5\n"},
		{"another entry at the own address", "hosts", "  10.0.0.5 api.test", before, now, "  10.0.0.9 api.test"},
		{"similar words", "hosts", "10.0.0.55 a\n10.0.0.5 aa\n", before, now, "10.0.0.55 a\n10.0.0.9 aa\n"},
		{"a removed entry", "hosts", "127.0.0.1 localhost a\n", before, now, "127.0.0.1 localhost a\n"},
		{"CRLF", "hosts", "10.0.0.5 a\r\n\r\n", before, now, "10.0.0.9 b\r\n\r\n"},
		{"empty", "hosts", "", before, now, ""},
		{"full names", "hosts", "10.0.0.5 a.s.test a x\n", "10.0.0.5\ta.s.test a\n", "10.0.0.9\tb.s.test b\n", "10.0.0.9 b.s.test b x\n"},
		{"a new full name", "hosts", "10.0.0.5 a x\n", "10.0.0.5\ta\n", "10.0.0.9\tb.s.test b\n", "10.0.0.9 b.s.test b x\n"},
		{"an untouched hostname", "hostname", "a\n", "a\n", "b\n", "b\n"},
		{"an edited resolver", "resolv.conf", "nameserver 127.0.0.1\n", "nameserver 10.0.0.5\n", "nameserver 10.0.0.9\n", "nameserver 127.0.0.1\n"},
	} {
		if got := Update(test.file, test.text, test.before, test.now); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
