package npy

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// NumPy's strings are of one width, padded with zeros: UTF-32 for the kind U,
// and bytes for S.
const runeSize = 4

func decodeStrings(data []byte, itemSize int, unicode bool) ([]string, error) {
	list := make([]string, 0, len(data)/itemSize)
	var text []byte
	for item := range slices.Chunk(data, itemSize) {
		if unicode {
			text = text[:0]
			for word := range slices.Chunk(item, runeSize) {
				r := rune(binary.LittleEndian.Uint32(word))
				if !utf8.ValidRune(r) {
					return nil, fmt.Errorf("string %d holds %#x, which is not a character", len(list), uint32(r))
				}
				text = utf8.AppendRune(text, r)
			}
			item = text
		}
		for len(item) > 0 && item[len(item)-1] == 0 {
			item = item[:len(item)-1]
		}
		list = append(list, string(item))
	}
	return list, nil
}

// fitStrings chooses the kind and width that hold all of list.
func (h *header) fitStrings(list []string) error {
	unicode, runes, bytes := true, 1, 1
	for i, s := range list {
		if strings.HasSuffix(s, "\x00") {
			return fmt.Errorf("string %d ends in a zero byte, which NumPy would drop", i)
		}
		unicode, runes, bytes = unicode && utf8.ValidString(s), max(runes, utf8.RuneCountInString(s)), max(bytes, len(s))
	}
	if h.kind, h.itemSize = 'S', bytes; unicode {
		h.kind, h.itemSize = 'U', runes*runeSize
	}
	return nil
}

func encodeString(item []byte, s string, unicode bool) {
	clear(item)
	if !unicode {
		copy(item, s)
		return
	}
	for _, r := range s {
		binary.LittleEndian.PutUint32(item, uint32(r))
		item = item[runeSize:]
	}
}
