package setup

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"errand/internal/setup/scaffold"
	"errand/providers"
)

const (
	// ollamaTimeout bounds each question to Ollama, none of which loads a model.
	ollamaTimeout = 3 * time.Second
	// maxOllamaAnswer bounds the bytes of an answer.
	maxOllamaAnswer = 16 << 20
)

// ollamaModel is what /api/tags and /api/show say of a model.
type ollamaModel struct {
	Name string `json:"name"`
	// RemoteHost is set for a model that Ollama forwards to its cloud.
	RemoteHost   string   `json:"remote_host"`
	Capabilities []string `json:"capabilities"`
}

// findOllama returns the newest pulled model that runs locally and can call
// tools. The error says, as a clause, why there is none.
func findOllama(ctx context.Context, opts Options) (providers.Model, error) {
	model, err := scaffold.Model("ollama/"+suggestedOllama, opts.LookupEnv)
	if err != nil {
		return model, err
	}
	var tags struct {
		Models []ollamaModel `json:"models"` // newest first
	}
	if askOllama(ctx, http.MethodGet, model.BaseURL+"/api/tags", nil, &tags) != nil {
		return model, fmt.Errorf("no Ollama answers at %s", model.BaseURL)
	}
	for _, pulled := range tags.Models {
		model.Name = pulled.Name
		if pulled.RemoteHost == "" && callsTools(ctx, model.BaseURL, pulled) {
			return model, nil
		}
	}
	return model, fmt.Errorf("the Ollama at %s has no local model that can call tools", model.BaseURL)
}

// callsTools gives the benefit of the doubt to a model of which the server
// tells nothing, as stand-ins for Ollama do. errand check --live settles it.
func callsTools(ctx context.Context, baseURL string, model ollamaModel) bool {
	if model.Capabilities == nil { // only newer versions list them
		question, _ := json.Marshal(map[string]string{"model": model.Name})
		_ = askOllama(ctx, http.MethodPost, baseURL+"/api/show", question, &model)
	}
	return model.Capabilities == nil || slices.Contains(model.Capabilities, "tools")
}

func askOllama(ctx context.Context, method, url string, body []byte, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, ollamaTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %d", url, resp.StatusCode)
	}
	return json.NewDecoder(io.LimitReader(resp.Body, maxOllamaAnswer)).Decode(answer)
}
