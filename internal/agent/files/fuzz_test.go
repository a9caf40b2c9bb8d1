package files

import (
	"bytes"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"net/textproto"
	"testing"
)

// FuzzEachPart checks that a file keeps its whole name and its bytes, and that a form which is cut
// short is never taken for complete.
func FuzzEachPart(f *testing.F) {
	f.Add(`/a b/"é".txt`, []byte("\r\n--x\r\n"), uint16(0))
	f.Add(`a\b`, []byte{}, uint16(10))
	f.Add("a", bytes.Repeat([]byte("x"), 5000), uint16(100))
	f.Fuzz(func(t *testing.T, name string, content []byte, cut uint16) {
		var body bytes.Buffer
		form := multipart.NewWriter(&body)
		disposition := mime.FormatMediaType("form-data", map[string]string{"name": "file", "filename": name})
		part, _ := form.CreatePart(textproto.MIMEHeader{"Content-Disposition": {disposition}})
		_, _ = part.Write(content)
		_ = form.Close()
		body.Truncate(max(0, body.Len()-int(cut)))
		r := httptest.NewRequest(http.MethodPost, "/files", &body)
		r.Header.Set("Content-Type", form.FormDataContentType())

		var gotName string
		var got bytes.Buffer
		err := EachPart(r, func(name string, content io.Reader) error {
			gotName = name
			return fill(&got, content)
		})
		if err == nil && (gotName != name || !bytes.Equal(got.Bytes(), content)) || err != nil && cut == 0 {
			t.Errorf("got %q with %d bytes, and %v", gotName, got.Len(), err)
		}
	})
}
