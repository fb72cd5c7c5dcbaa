package workspace

import (
	"cmp"
	"path"
	"regexp"
	"strings"
	"unicode/utf8"

	"errand/internal/workspace/frontmatter"
)

// maxSkillDescription is the Agent Skills specification's limit, in characters.
const maxSkillDescription = 1024

var kebabCase = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`)

// skill is a SKILL.md, which is unusable if its report has failed.
type skill struct {
	*report
	body string
}

// shelf holds the skills of one root.
type shelf struct {
	byName, byFolder map[string]*skill
}

// skills has a shelf for each root.
type skills []shelf

func (s skills) read(r *report, f file) {
	folder := path.Base(path.Dir(f.name))
	name, found := folder, &skill{report: r}
	if doc, ok := f.open(r); ok {
		name, found.body = checkSkill(r, doc, folder), doc.Body
	}

	own := &s[f.root]
	if own.byName == nil {
		own.byName, own.byFolder = map[string]*skill{}, map[string]*skill{}
	}
	if first := own.byName[name]; first != nil {
		r.warnf(1, "%s and %s both define the skill %s, and the first wins; rename one", first.file, f.name, quote(name))
	} else {
		own.byName[name] = found
	}
	if own.byFolder[folder] == nil {
		own.byFolder[folder] = found
	}
}

// checkSkill returns the skill's name. Its other keys are for other tools.
func checkSkill(r *report, doc *frontmatter.Document, folder string) string {
	fields := section{report: r, values: map[string]frontmatter.Value{}, start: 1}
	for _, field := range doc.Fields {
		fields.values[field.Key] = field.Value
	}
	name := cmp.Or(fields.text("name"), folder)
	if name != folder || !kebabCase.MatchString(name) || len(name) > maxNameLength {
		r.warnf(fields.line("name"), "a skill's name should be that of its folder, in up to %d lower-case letters, digits and hyphens",
			maxNameLength)
	}
	switch description := fields.text("description"); {
	case description == "":
		r.errorf(fields.line("description"), "description is required: say in a sentence when to use this skill")
	case utf8.RuneCountInString(description) > maxSkillDescription:
		r.warnf(fields.line("description"), "the description is over %d characters: shorten it", maxSkillDescription)
	}
	return name
}

// find takes a skill's name, its folder's name, or a path to either.
func (s skills) find(reference string) *skill {
	folder := path.Base(strings.TrimSuffix(reference, "/SKILL.md"))
	for _, own := range s {
		if found := cmp.Or(own.byName[reference], own.byFolder[folder]); found != nil {
			return found
		}
	}
	return nil
}

// bodies returns the text of each skill that an agent lists, once.
func (s skills) bodies(agent section) []string {
	var bodies []string
	joined := map[*skill]bool{}
	for _, entry := range agent.names("skills") {
		switch found := s.find(entry.Text); {
		case found == nil:
			agent.errorf(entry.Line, "there is no skill %s: add its folder, with a SKILL.md, under %s/skills/",
				quote(entry.Text), configFolder)
		case found.failed():
			agent.errorf(entry.Line, "skill %s did not load: %s", quote(entry.Text), found.errors[0])
		case !joined[found]:
			joined[found] = true
			bodies = append(bodies, found.body)
		}
	}
	return bodies
}
