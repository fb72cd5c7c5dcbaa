// Package cmdline spells the commands that errand asks a person to run, so that
// a name or a path in them stays one word when it is pasted.
package cmdline

import (
	"regexp"
	"runtime"
	"slices"
	"strings"
)

var bareWord = regexp.MustCompile(`^[\w./:+-][\w./:+=@-]*$`)

// Join quotes words for a POSIX shell or, on Windows, for PowerShell.
func Join(words ...string) string {
	quote := `'\''`
	if runtime.GOOS == "windows" {
		quote = `''`
	}
	quoted := slices.Clone(words)
	for i, word := range words {
		if !bareWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", quote) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// Operand spells a command's last argument, so that it is not read as a flag either.
func Operand(word string) string {
	if strings.HasPrefix(word, "-") {
		return Join("--", word)
	}
	return Join(word)
}
