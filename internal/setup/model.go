package setup

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"errand/internal/setup/scaffold"
	"errand/providers"
)

// suggestedOllama is a small model that can call tools.
const suggestedOllama = "qwen3"

// hostedModels has each vendor's model for everyday work, in order of choice.
var hostedModels = []string{
	"anthropic/claude-sonnet-5-5",
	"openai/gpt-6.2-sol",
	"openrouter/anthropic/claude-sonnet-5.5",
}

// choice is a default model, and how it was arrived at.
type choice struct {
	model  providers.Model
	reason string
	// settings is the file that names the model already, if one does.
	settings string
	notes    []string
}

// chooseModel goes by the workspace's settings, the flag, the personal settings
// and what it can find, in that order.
func chooseModel(ctx context.Context, opts Options) (choice, error) {
	own, ownFile := settingsIn(opts.Dir)
	chosen, err := fromSettings(opts, opts.Dir, own, "the workspace's default")
	if err == nil && opts.Model != "" && opts.Model != fullName(chosen.model) {
		chosen.notes = append(chosen.notes, fmt.Sprintf("--model is not applied, since %s is kept: edit that file to change the model.", own))
	}
	if !errors.Is(err, scaffold.ErrNoDefault) {
		return chosen, err
	}

	if opts.Model == "" && opts.Home != "" {
		personal, exists := settingsIn(opts.Home)
		if !exists {
			personal = ".ollama-agent/settings.yaml" // the one other place that the loader reads
		}
		chosen, err = fromSettings(opts, opts.Home, "~/"+personal, "your personal default")
		if !errors.Is(err, scaffold.ErrNoDefault) {
			return chosen, err
		}
	}
	switch {
	case ownFile:
		return choice{}, fmt.Errorf("%s names no model, and init changes no file: add a line such as "+
			"model: {provider: ollama, name: %s} to it, or remove it, and run errand init again", own, suggestedOllama)
	case strings.HasPrefix(opts.Model, "custom/"):
		return choice{}, errors.New("a custom model needs its address too: write this to " + own +
			" with your server's values, and run errand init again\n\n" + customSettings)
	case opts.Model != "":
		model, err := scaffold.Model(opts.Model, opts.LookupEnv)
		return choice{model: model, reason: "from --model"}, err
	}
	return findModel(ctx, opts)
}

const customSettings = `  model:
    provider: custom
    api: chat-completions
    base_url: http://127.0.0.1:8080/v1
    name: NAME`

func settingsIn(dir string) (name string, exists bool) {
	for _, path := range []string{"settings.yaml", "settings.yml"} {
		if scaffold.Exists(dir, path) {
			return scaffold.File{Path: path}.Name(), true
		}
	}
	return scaffold.File{Path: "settings.yaml"}.Name(), false
}

func fromSettings(opts Options, dir, file, reason string) (choice, error) {
	model, err := scaffold.DefaultModel(dir, opts.LookupEnv)
	return choice{model: model, reason: reason, settings: file}, err
}

// findModel prefers a local model to a key, so that code leaves the machine,
// and costs money, only if there is no other way or the user says so.
func findModel(ctx context.Context, opts Options) (choice, error) {
	var found []choice
	local, whyNot := findOllama(ctx, opts)
	if whyNot == nil {
		found = append(found, choice{model: local, reason: "pulled in the Ollama at " + local.BaseURL})
	}
	var keys []string
	for _, name := range hostedModels {
		model, err := scaffold.Model(name, opts.LookupEnv)
		if err != nil {
			return choice{}, err
		}
		keys = append(keys, model.CredentialEnv)
		if opts.getenv(model.CredentialEnv) != "" {
			found = append(found, choice{model: model, reason: model.CredentialEnv + " is set"})
		}
	}
	if len(found) == 0 {
		return choice{}, fmt.Errorf(nothingFound, whyNot, suggestedOllama, strings.Join(keys, ", "), customSettings)
	}

	chosen := found[0]
	for _, other := range found[1:] {
		chosen.notes = append(chosen.notes, fmt.Sprintf("%s too: to use it, put provider: %s and name: %s in the settings.",
			other.reason, other.model.Provider, other.model.Name))
	}
	return chosen, nil
}

const nothingFound = `found no model, so nothing was written: no key is set, and %v.

Do one of these, and run errand init again:
- For a local model, install Ollama (https://ollama.com), start it, and run: ollama pull %s
- For a hosted model, export one of %s.
- To set that up later, name the model now: errand init --model ollama/%[2]s
- For any other server, write its address to .agents/settings.yaml:

%[4]s`
