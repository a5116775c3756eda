package bed

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
)

// EtcdEntry is a Kubernetes object as etcd has it, with its UID and its fields' owners.
type EtcdEntry struct {
	Key   []byte `json:"key"`
	Value []byte `json:"value"`
}

// ReadEtcd returns all that the API server has stored.
func (c *ControlPlane) ReadEtcd() ([]EtcdEntry, error) {
	return c.askEtcd("range", map[string][]byte{"key": []byte("/registry/"), "range_end": []byte("/registry0")})
}

// WriteEtcd stores objects behind the API server's back, as no request can choose a UID.
func (c *ControlPlane) WriteEtcd(entries []EtcdEntry) error {
	for _, entry := range entries {
		if _, err := c.askEtcd("put", map[string][]byte{"key": entry.Key, "value": entry.Value}); err != nil {
			return err
		}
	}
	return nil
}

func (c *ControlPlane) askEtcd(verb string, request map[string][]byte) ([]EtcdEntry, error) {
	body, _ := json.Marshal(request) // it is plain data
	response, err := http.Post(c.plane.Etcd.URL.JoinPath("v3/kv", verb).String(), "application/json", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("etcd answers a %s with %s", verb, response.Status)
	}
	var answer struct{ Kvs []EtcdEntry }
	err = json.NewDecoder(response.Body).Decode(&answer)
	return answer.Kvs, err
}
