package filesystem

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
)

const maxFilesPerRead = 100

type readArgs struct {
	pathArgs
	Head      int   `json:"head,omitempty" jsonschema:"Read only this many lines."`
	Tail      int   `json:"tail,omitempty" jsonschema:"Read only this many lines from the end."`
	StartLine int   `json:"startLine,omitempty" jsonschema:"Start at this line. The first line is 1."`
	Offset    int64 `json:"offset,omitempty" jsonschema:"Start at this byte, to go on after a cut."`
}

func (s *Server) readTextFile(ctx context.Context, args readArgs) (string, error) {
	if args.Tail > 0 && (args.Head > 0 || args.StartLine > 1 || args.Offset > 0) {
		return "", errors.New("tail cannot be combined with head, startLine or offset: give only one of them")
	}
	return s.read(ctx, args, maxOutputBytes)
}

type readMultipleArgs struct {
	Paths []string `json:"paths" jsonschema:"The files to read."`
}

func (s *Server) readMultipleFiles(ctx context.Context, args readMultipleArgs) (string, error) {
	if len(args.Paths) == 0 || len(args.Paths) > maxFilesPerRead {
		return "", fmt.Errorf("paths must name 1 to %d files, not %d", maxFilesPerRead, len(args.Paths))
	}
	var out strings.Builder
	failures := 0
	for i, path := range args.Paths {
		if out.Len() >= maxOutputBytes {
			fmt.Fprintf(&out, "[Cut. Ask for the last %d of the paths in another call.]\n", len(args.Paths)-i)
			break
		}
		text, err := s.read(ctx, readArgs{pathArgs: pathArgs{Path: path}}, maxOutputBytes-out.Len())
		if err != nil {
			text = "Error: " + explain(err).Error()
			failures++
		}
		fmt.Fprintf(&out, "==> %.*s <==\n%s\n", maxPathBytes, printable(path), text)
	}
	if failures == len(args.Paths) {
		return "", errors.New(out.String())
	}
	return out.String(), nil
}

// read returns at most limit bytes of a file, and a notice if that cut it.
func (s *Server) read(ctx context.Context, args readArgs, limit int) (string, error) {
	at, err := s.locate(args.Path)
	if err != nil {
		return "", err
	}
	text, err := at.openText()
	if err != nil {
		return "", err
	}
	defer text.Close()
	if text.Size() == 0 {
		return "[The file is empty.]", nil
	}
	if args.Tail > 0 {
		return text.tail(args.Tail, limit)
	}
	// The offset in a notice wins over the startLine that a repeated call still has.
	start := args.Offset
	if start == 0 {
		if start, err = text.lineOffset(ctx, args.StartLine); err != nil {
			return "", err
		}
	}
	if start >= text.Size() {
		return "", fmt.Errorf("%q ends before that, at %d bytes: start earlier, or use tail", at.name, text.Size())
	}
	return text.head(start, args.Head, limit)
}

// lineOffset returns where a line starts, or the size if there is no such line.
func (t textFile) lineOffset(ctx context.Context, line int) (int64, error) {
	reader := bufio.NewReaderSize(t, maxOutputBytes)
	var offset int64
	for current := 1; current < line && ctx.Err() == nil; {
		part, err := reader.ReadSlice('\n')
		offset += int64(len(part))
		switch {
		case err == nil:
			current++
		case errors.Is(err, io.EOF):
			return offset, nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return 0, err
		}
	}
	return offset, ctx.Err()
}

// head returns a number of lines from offset on, or all of them for 0.
func (t textFile) head(offset int64, lines, limit int) (string, error) {
	text, err := readAt(t, offset, limit+1)
	if err != nil {
		return "", err
	}
	if all := strings.SplitAfter(text, "\n"); lines > 0 && lines < len(all) {
		text = strings.Join(all[:lines], "")
	}
	end := cutPoint(text, limit)
	if end == len(text) {
		return text, nil
	}
	next := offset + int64(end)
	return fmt.Sprintf("%s\n[Cut at byte %d of %d. For the rest, call read_text_file with offset=%d.]",
		text[:end], next, t.Size(), next), nil
}

// tail returns the last lines, or as much of their end as fits.
func (t textFile) tail(lines, limit int) (string, error) {
	offset := max(0, t.Size()-int64(limit))
	text, err := readAt(t, offset, limit)
	if err != nil {
		return "", err
	}
	start := len(text)
	for ; lines > 0 && start > 0; lines-- {
		start = strings.LastIndexByte(text[:start-1], '\n') + 1
	}
	if start > 0 || offset == 0 {
		return text[start:], nil
	}
	return fmt.Sprintf("[Cut: this starts at byte %d. For what comes before, call read_text_file with offset=%d and no tail.]\n%s",
		offset, max(0, offset-int64(limit)), text), nil
}
