// Package checked stores a value with encoding/gob, followed by a CRC-32C.
package checked

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"hash/crc32"
	"io"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Write stores a value.
func Write(w io.Writer, value any) error {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(value); err != nil {
		return err
	}
	_, err := w.Write(binary.LittleEndian.AppendUint32(encoded.Bytes(), crc32.Checksum(encoded.Bytes(), castagnoli)))
	return err
}

// Read decodes the rest of r into a pointer.
func Read(r io.Reader, value any) error {
	encoded, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	end := len(encoded) - crc32.Size
	if end < 0 || crc32.Checksum(encoded[:end], castagnoli) != binary.LittleEndian.Uint32(encoded[end:]) {
		return errors.New("its checksum is wrong")
	}
	return gob.NewDecoder(bytes.NewReader(encoded[:end])).Decode(value)
}
