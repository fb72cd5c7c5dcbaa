package filesystem

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
)

// maxExcerptBytes is how much of a matching line is shown.
const maxExcerptBytes = 400

type grepArgs struct {
	Pattern         string   `json:"pattern" jsonschema:"A regular expression (RE2), matched against each line."`
	Path            string   `json:"path,omitempty" jsonschema:"The file or directory to search. Default: the first allowed directory."`
	Include         string   `json:"include,omitempty" jsonschema:"Search only files that match this glob, such as *.go."`
	ExcludePatterns []string `json:"excludePatterns,omitempty" jsonschema:"Globs to leave out, such as node_modules or *.log."`
	IgnoreCase      bool     `json:"ignoreCase,omitempty" jsonschema:"Match in any letter case."`
	Offset          int      `json:"offset,omitempty" jsonschema:"How many results to skip, to go on after a cut."`
}

func (s *Server) grepFiles(ctx context.Context, args grepArgs) (string, error) {
	const none = "No matches."
	if args.IgnoreCase {
		args.Pattern = "(?i)" + args.Pattern
	}
	pattern, err := regexp.Compile(args.Pattern)
	if err != nil {
		return "", fmt.Errorf(`%w; to match a character such as ( or * itself, put \ before it`, err)
	}
	include, err := parseGlob(cmp.Or(args.Include, "*"))
	if err != nil {
		return "", err
	}
	start, err := s.locate(args.Path)
	if err != nil {
		return "", err
	}
	info, err := start.root.Stat(start.rel)
	if err != nil {
		return "", err
	}
	out := &page{offset: args.Offset}
	if !info.IsDir() {
		return out.finish(grepFile(ctx, start, pattern, out), none)
	}
	err = s.walk(ctx, start, args.ExcludePatterns, out, func(n node) error {
		if !n.kind.IsRegular() || !include.matches(n.path) {
			return nil
		}
		err := grepFile(ctx, n.location, pattern, out)
		if errors.Is(err, errPageFull) || ctx.Err() != nil {
			return err
		}
		if err != nil && !errors.Is(err, errBinary) {
			out.skip(n.name)
		}
		return nil
	})
	return out.finish(err, none)
}

func grepFile(ctx context.Context, at location, pattern *regexp.Regexp, out *page) error {
	text, err := at.openText()
	if err != nil {
		return err
	}
	defer text.Close()
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxLoadedBytes)
	for number := 1; lines.Scan(); number++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		match := pattern.FindIndex(lines.Bytes())
		if match == nil {
			continue
		}
		if err := out.add(fmt.Sprintf("%s:%d:%s", printable(at.name), number, excerpt(lines.Text(), match[0]))); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		out.skip(at.name)
		return nil
	}
	return lines.Err()
}

// excerpt shortens a long line to the part around the match that starts at index.
func excerpt(line string, index int) string {
	if len(line) <= maxExcerptBytes {
		return line
	}
	start := runeStart(line, max(0, index-maxExcerptBytes/4))
	end := runeStart(line, min(len(line), start+maxExcerptBytes))
	part := line[start:end]
	if start > 0 {
		part = "[...]" + part
	}
	if end < len(line) {
		part += "[...]"
	}
	return part
}
