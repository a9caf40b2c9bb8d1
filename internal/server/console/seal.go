package console

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/binary"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
)

// kind says what a sealed token is good for.
type kind string

const (
	// ticket is in a link, and buys a session.
	ticket kind = "ticket"
	// session opens the console's routes.
	session kind = "session"
)

// seal encrypts a user's token with an expiry, so that nothing has to be stored for a session.
type seal struct {
	aead cipher.AEAD

	mu    sync.Mutex
	spent *cache.Expiring
}

func newSeal(key string) (*seal, error) {
	block, err := aes.NewCipher([]byte(key))
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return &seal{aead: aead, spent: cache.NewExpiring()}, err
}

// close returns text that fits in a URL, a header and the name of a WebSocket's subprotocol.
func (s *seal) close(k kind, token string, expiry time.Time) string {
	plain := append(binary.BigEndian.AppendUint64(nil, uint64(expiry.Unix())), token...)
	return base64.RawURLEncoding.EncodeToString(s.aead.Seal(nil, nil, plain, []byte(k)))
}

// opened is what sealed text held. Its id is the same however the text is spelled.
type opened struct {
	id, token string
	expiry    time.Time
}

// open undoes close, for text that is of that kind and has not expired.
func (s *seal) open(k kind, text string, now time.Time) (opened, bool) {
	sealed, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil {
		return opened{}, false
	}
	plain, err := s.aead.Open(nil, nil, sealed, []byte(k))
	if err != nil {
		return opened{}, false
	}
	expiry := time.Unix(int64(binary.BigEndian.Uint64(plain)), 0)
	if !now.Before(expiry) {
		return opened{}, false
	}
	return opened{id: string(sealed[:s.aead.Overhead()]), token: string(plain[8:]), expiry: expiry}, true
}

// spend reports whether this is the first use of a ticket, and it has not expired since it was opened.
func (s *seal) spend(link opened) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, spent := s.spent.Get(link.id)
	left := time.Until(link.expiry)
	s.spent.Set(link.id, nil, left)
	return !spent && left > 0
}
