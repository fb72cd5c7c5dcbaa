package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"errand/internal/workspace/frontmatter"
	"errand/providers"
)

var (
	settingsSchema = schema{
		keys:      []string{"model"},
		misplaced: slices.Concat(modelKeys, []string{"name"}),
		place:     "under model, indented",
	}
	defaultModelSchema = schema{
		keys:    slices.Concat(modelKeys, []string{"name"}),
		aliases: map[string]string{"model": "name"},
	}

	// foreignModel matches another tool's alias for a model, or a title from its menu.
	foreignModel = regexp.MustCompile(`(?i)^(sonnet|opus|haiku|fable|opusplan|default|auto)(\[\w+\])?$|\s`)

	errNoDefault = errors.New("there is no default model: give this agent a provider and a model, " +
		"pass --model provider/name, or put model: {provider: ollama, name: qwen3} in " + configFolder + "/settings.yaml")
)

// models gives each agent its model.
type models struct {
	lookupEnv func(string) (string, bool)
	// fallback is the default model. It has no provider if there is none.
	fallback modelBlock
	// broken is set if the settings that would hold the default have an error.
	// The next file does not step in: it might send a local prompt to a cloud.
	broken error
}

// readSettings takes the settings files in order of precedence.
func (m *models) readSettings(r *report, f file) {
	var block modelBlock
	if doc, ok := f.open(r); ok {
		block = readDefaultModel(settingsSchema.read(r, doc.Fields))
	}
	switch {
	case m.fallback.provider != "" || m.broken != nil:
	case r.failed():
		m.broken = fmt.Errorf("the default model did not load: %s", r.errors[0])
	default:
		m.fallback = block
	}
}

func readDefaultModel(settings section) modelBlock {
	if settings.mapping("model") == nil {
		return modelBlock{}
	}
	fields := defaultModelSchema.child(settings.report, settings.values["model"])
	block := readModelBlock(fields, ollama)
	if block.name = fields.text("name"); block.name == "" {
		fields.errorf(fields.start, "the default model needs a name, such as name: qwen3")
	}
	if block.provider == custom {
		if _, err := block.endpoint.resolve(custom, nil); err != nil && !fields.failed() {
			fields.errorf(fields.line("provider"), "%v", err)
		}
	}
	return block
}

// applyFlag overrides the default. For the same provider only the name changes.
func (m *models) applyFlag(flag modelBlock) {
	switch flag.provider {
	case "":
	case m.fallback.provider:
		m.fallback.name = flag.name
	default:
		m.fallback, m.broken = flag, nil
	}
}

func (m *models) forAgent(fields section) providers.Model {
	errorsBefore := len(fields.errors)
	own := readModelBlock(fields, "")
	own.name = readModelName(fields, own.provider)
	if len(fields.errors) > errorsBefore {
		return providers.Model{}
	}
	block, err := m.inherit(own)
	if err == nil {
		block.endpoint, err = block.endpoint.resolve(block.provider, m.lookupEnv)
	}
	if err != nil {
		fields.errorf(max(fields.line("provider"), fields.line("model")), "%v", err)
	}
	return providers.Model{
		Provider:        block.provider,
		Name:            block.name,
		Wire:            block.endpoint.wire,
		BaseURL:         block.endpoint.baseURL,
		CredentialEnv:   block.endpoint.credentialEnv,
		Temperature:     block.temperature,
		ReasoningEffort: block.reasoningEffort,
		MaxOutputTokens: block.maxOutputTokens,
		ContextWindow:   block.contextWindow,
	}
}

// readModelName returns "" for an agent that leaves the choice to the default.
func readModelName(fields section, provider string) string {
	if provider == "" && fields.values["model"].Kind == frontmatter.List {
		fields.warnf(fields.line("model"), "a list of models is not used, so the default model runs: name a provider and one model")
		return ""
	}
	name := fields.text("model")
	if name == "inherit" {
		return ""
	}
	if provider == "" && foreignModel.MatchString(name) {
		fields.warnf(fields.line("model"),
			"%s is another tool's name for a model, so the default model runs: write inherit, or a provider and its model", quote(name))
		return ""
	}
	return name
}

// inherit fills in what an agent leaves to the default model.
func (m *models) inherit(own modelBlock) (modelBlock, error) {
	base := m.fallback
	complete := own.provider != "" && own.name != ""
	switch {
	case own.provider == "" && base.provider == "":
		return own, cmp.Or(m.broken, errNoDefault)
	case own.provider == "":
		own.provider = base.provider
	case own.provider != base.provider && !complete:
		return own, fmt.Errorf("provider %s needs a model: add model: NAME, or remove provider to use the default model", own.provider)
	}
	if own.provider == base.provider && own.endpoint == (endpoint{}) {
		own.endpoint = base.endpoint
	}
	if complete {
		return own, nil
	}
	own.name = cmp.Or(own.name, base.name)
	own.temperature = cmp.Or(own.temperature, base.temperature)
	own.reasoningEffort = cmp.Or(own.reasoningEffort, base.reasoningEffort)
	own.maxOutputTokens = cmp.Or(own.maxOutputTokens, base.maxOutputTokens)
	own.contextWindow = cmp.Or(own.contextWindow, base.contextWindow)
	return own, nil
}
