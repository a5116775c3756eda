//go:build linux

package lab

import (
	"encoding/json"
	"errors"
	"net/http"
)

var errNotFound = errors.New("not found")

// handler ignores the context of a request: as in a real cloud, a change goes on when its client has gone.
func (c *Cloud) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /networks", withBody(func(_ string, n Network) (Network, error) { return c.createNetwork(n) }))
	mux.Handle("GET /networks/{id}", endpoint(c.readNetwork))
	mux.Handle("PUT /networks/{id}", withBody(c.updateNetwork))
	mux.Handle("DELETE /networks/{id}", endpoint(c.deleteNetwork))

	mux.Handle("POST /servers", withBody(func(_ string, s Server) (Server, error) { return c.createServer(s) }))
	mux.Handle("GET /servers/{id}", endpoint(c.readServer))
	mux.Handle("DELETE /servers/{id}", endpoint(c.deleteServer))

	mux.Handle("POST /records", withBody(func(_ string, r record) (record, error) { return c.createRecord(r) }))
	mux.Handle("GET /records/{id}", endpoint(c.readRecord))
	mux.Handle("PUT /records/{id}", withBody(c.updateRecord))
	mux.Handle("DELETE /records/{id}", endpoint(c.deleteRecord))

	mux.Handle("GET /images/{id}", endpoint(func(name string) (string, error) { return c.LatestImage(name), nil }))

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+c.Token() {
			http.Error(w, "unauthorized: the token is not valid", http.StatusUnauthorized)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func endpoint[T any](do func(id string) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		answer, err := do(r.PathValue("id"))
		switch {
		case errors.Is(err, errNotFound):
			http.Error(w, err.Error(), http.StatusNotFound)
		case err != nil:
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		default:
			_ = json.NewEncoder(w).Encode(answer)
		}
	}
}

func withBody[T any](do func(id string, body T) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body T
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		endpoint(func(id string) (T, error) { return do(id, body) })(w, r)
	}
}
