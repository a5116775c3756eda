package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
)

var errNotFound = errors.New("not found")

type client struct{ url, token string }

// call sends body, unless it is nil, and decodes the answer. It takes no context, so that an
// interrupted OpenTofu still learns the ID of what it made, as it does from a real cloud.
func call[T any](api client, method, path string, body *T) (T, error) {
	var answer T
	var payload bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&payload).Encode(body); err != nil {
			return answer, err
		}
	}
	request, err := http.NewRequest(method, api.url+path, &payload)
	if err != nil {
		return answer, err
	}
	request.Header.Set("Authorization", "Bearer "+api.token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()

	switch response.StatusCode {
	case http.StatusOK:
		err = json.NewDecoder(response.Body).Decode(&answer)
	case http.StatusNotFound:
		err = fmt.Errorf("%s: %w", path, errNotFound)
	default:
		reason, _ := io.ReadAll(response.Body)
		err = errors.New(string(bytes.TrimSpace(reason)))
	}
	return answer, err
}
