package filesystem

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// maxOutputBytes bounds the content of a result; notices come on top.
const maxOutputBytes = 64 << 10

var errPageFull = errors.New("the page is full")

// A page collects one result's worth of the lines of a listing.
type page struct {
	offset int // how many lines earlier pages showed
	count  int // how many lines have been added, those included
	text   strings.Builder

	skipped      int
	firstSkipped string
}

// add returns errPageFull, and drops the line, when there is no room for it.
func (p *page) add(line string) error {
	if p.count >= p.offset {
		if p.text.Len() > 0 && p.text.Len()+len(line) >= maxOutputBytes {
			return errPageFull
		}
		p.text.WriteString(line + "\n")
	}
	p.count++
	return nil
}

// skip records something that could not be read, so that a listing with a gap
// is not taken for a complete one.
func (p *page) skip(name string) {
	if p.skipped == 0 {
		p.firstSkipped = name
	}
	p.skipped++
}

// finish turns the page, and the error that ended the listing, into a result.
// It says none if the listing is empty.
func (p *page) finish(err error, none string) (string, error) {
	switch {
	case errors.Is(err, errPageFull):
		fmt.Fprintf(&p.text, "[Cut after %d results. For the rest, repeat the call with offset=%d, or narrow it.]\n", p.count, p.count)
	case errors.Is(err, context.DeadlineExceeded):
		fmt.Fprintf(&p.text, "[Cut after %v. For the rest, give a narrower path or excludePatterns.]\n", callTimeout)
	case err != nil:
		return "", err
	case p.count == 0:
		fmt.Fprintln(&p.text, none)
	case p.count <= p.offset:
		fmt.Fprintf(&p.text, "There are only %d results: use a smaller offset.\n", p.count)
	}
	if p.skipped > 0 {
		fmt.Fprintf(&p.text, "[%d paths could not be read in full, such as %q.]\n", p.skipped, p.firstSkipped)
	}
	return p.text.String(), nil
}
