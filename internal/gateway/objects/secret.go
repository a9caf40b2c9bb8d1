package objects

import (
	"encoding/base64"
	"strconv"
	"strings"
)

// minSecret is the length below which a value is likelier to match a message's own words.
const minSecret = 4

// checkSecret refuses a Secret's malformed values, which the API server's refusal would quote.
func checkSecret(obj Object) error {
	if kindOf(obj) != secretKind {
		return nil
	}
	for _, field := range []string{"data", "stringData"} {
		values, isMap := obj.Object[field].(map[string]any)
		if !isMap && obj.Object[field] != nil {
			return badRequest("%s must map keys to strings", field)
		}
		for key, value := range values {
			text, isText := value.(string)
			if !isText && value != nil {
				return badRequest("%s[%s] must be a string: put it in quotes", field, key)
			}
			if _, err := base64.StdEncoding.DecodeString(text); err != nil && field == "data" {
				return badRequest("data[%s] must be base64: plain text goes in stringData", key)
			}
		}
	}
	return nil
}

// redact removes a Secret's values from an error about it, where admission may have put them.
func redact(obj Object, err error) error {
	if kindOf(obj) != secretKind {
		return err
	}
	message := err.Error()
	for _, field := range []string{"data", "stringData"} {
		values, _ := obj.Object[field].(map[string]any)
		for _, value := range values {
			text, _ := value.(string)
			decoded, _ := base64.StdEncoding.DecodeString(text)
			for _, form := range []string{base64.StdEncoding.EncodeToString([]byte(text)), strconv.Quote(text), text, string(decoded)} {
				if len(text) >= minSecret && len(form) >= minSecret {
					message = strings.ReplaceAll(message, form, "[hidden]")
				}
			}
		}
	}
	return redactedError{message, err}
}

// redactedError keeps an error's identity under another message.
type redactedError struct {
	message string
	cause   error
}

func (c redactedError) Error() string { return c.message }
func (c redactedError) Unwrap() error { return c.cause }
