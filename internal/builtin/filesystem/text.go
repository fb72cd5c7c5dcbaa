package filesystem

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

const (
	// maxLoadedBytes bounds what is held in memory whole: a file to edit, a
	// UTF-16 file, or a line to search.
	maxLoadedBytes = 16 << 20
	// sniffBytes is how far into a file a NUL marks it as binary.
	sniffBytes = 8000

	utf8BOM = "\uFEFF"
)

var errBinary = errors.New("is a binary file, not text")

// A textFile is a file's text as UTF-8, without a byte order mark.
type textFile struct {
	*io.SectionReader
	io.Closer
}

func (l location) openText() (textFile, error) {
	file, info, err := l.openFile()
	if err != nil {
		return textFile{}, err
	}
	text, err := decode(io.NewSectionReader(file, 0, info.Size()))
	if err != nil {
		_ = file.Close()
		return textFile{}, fmt.Errorf("%q %w", l.name, err)
	}
	return textFile{SectionReader: text, Closer: file}, nil
}

// decode leaves UTF-8 on disk, so that any part of a huge file is cheap to reach.
func decode(raw *io.SectionReader) (*io.SectionReader, error) {
	start, err := readAt(raw, 0, sniffBytes)
	switch {
	case err != nil:
		return nil, err
	case strings.HasPrefix(start, "\xff\xfe"), strings.HasPrefix(start, "\xfe\xff"):
		return decodeUTF16(raw)
	case strings.Contains(start, "\x00"):
		return nil, errBinary
	case strings.HasPrefix(start, utf8BOM):
		return io.NewSectionReader(raw, int64(len(utf8BOM)), raw.Size()-int64(len(utf8BOM))), nil
	}
	return raw, nil
}

func decodeUTF16(raw *io.SectionReader) (*io.SectionReader, error) {
	if raw.Size() > maxLoadedBytes {
		return nil, fmt.Errorf("is UTF-16 and larger than %d MiB: it must be converted to UTF-8 first", maxLoadedBytes>>20)
	}
	text, err := io.ReadAll(unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Reader(raw))
	return io.NewSectionReader(strings.NewReader(string(text)), 0, int64(len(text))), err
}

// readAt returns up to limit bytes from offset.
func readAt(r io.ReaderAt, offset int64, limit int) (string, error) {
	data, err := io.ReadAll(io.NewSectionReader(r, offset, int64(limit)))
	return string(data), err
}

// runeStart moves index back to the start of the character that it is in.
func runeStart(text string, index int) int {
	for i := index; i >= 0 && i > index-utf8.UTFMax; i-- {
		if i == len(text) || utf8.RuneStart(text[i]) {
			return i
		}
	}
	return index
}

// cutPoint returns how much of text fits in limit bytes, in whole lines if it can.
func cutPoint(text string, limit int) int {
	if len(text) <= limit {
		return len(text)
	}
	if newline := strings.LastIndexByte(text[:limit], '\n'); newline >= 0 {
		return newline + 1
	}
	return runeStart(text, limit)
}
