package console

import (
	"slices"
	"strings"
)

// maxDiffCells bounds the work of comparing two entries. Past it, all of the old
// one is shown as removed and all of the new one as added.
const maxDiffCells = 1 << 16

// change is a line of the old text, of the new one, or of both.
type change struct {
	Removed, Added bool
	Text           string
}

// diff keeps the longest run of lines that two texts have in the same order.
func diff(before, after string) []change {
	old, next := linesOf(before), linesOf(after)
	// common[{i, j}] is the length of that run for old[i:] and next[j:].
	common := map[[2]int]int{}
	comparing := len(old)*len(next) <= maxDiffCells
	same := func(i, j int) bool { return comparing && i < len(old) && j < len(next) && old[i] == next[j] }
	for i := len(old) - 1; i >= 0 && comparing; i-- {
		for j := range slices.Backward(next) {
			if same(i, j) {
				common[[2]int{i, j}] = common[[2]int{i + 1, j + 1}] + 1
			} else {
				common[[2]int{i, j}] = max(common[[2]int{i + 1, j}], common[[2]int{i, j + 1}])
			}
		}
	}
	var changes []change
	for i, j := 0, 0; i < len(old) || j < len(next); {
		switch {
		case same(i, j):
			changes = append(changes, change{Text: old[i]})
			i, j = i+1, j+1
		case j == len(next) || i < len(old) && common[[2]int{i + 1, j}] >= common[[2]int{i, j + 1}]:
			changes = append(changes, change{Removed: true, Text: old[i]})
			i++
		default:
			changes = append(changes, change{Added: true, Text: next[j]})
			j++
		}
	}
	return changes
}

func linesOf(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}
