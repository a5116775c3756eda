package test

import (
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var apiVersions = map[string]string{
	"Deployment": "apps/v1", "StatefulSet": "apps/v1", "DaemonSet": "apps/v1", "Job": "batch/v1", "CronJob": "batch/v1", "NetworkPolicy": "networking.k8s.io/v1",
	"CustomResourceDefinition": "apiextensions.k8s.io/v1", "Widget": "NAME.example.com/v1",
}

// find returns nil if the object is not there. A name may start with a namespace.
func (s *scenario) find(kind, name string) *unstructured.Unstructured {
	s.Helper()
	object := &unstructured.Unstructured{}
	object.SetKind(kind)
	object.SetAPIVersion("v1")
	if version := apiVersions[kind]; version != "" {
		object.SetAPIVersion(s.expand(version))
	}
	key := client.ObjectKey{Namespace: s.name, Name: s.expand(name)}
	if namespace, rest, found := strings.Cut(key.Name, "/"); found {
		key = client.ObjectKey{Namespace: namespace, Name: rest}
	}
	err := admin.Get(s.Context(), key, object)
	if apierrors.IsNotFound(err) {
		return nil
	}
	require.NoError(s, err)
	return object
}

func (s *scenario) get(kind, name string) *unstructured.Unstructured {
	s.Helper()
	object := s.find(kind, name)
	require.NotNil(s, object, "%s %s is missing", kind, name)
	return object
}

// uid is that of an object that is not being deleted.
func (s *scenario) uid(kind, name string) string {
	s.Helper()
	object := s.get(kind, name)
	require.Nil(s, object.GetDeletionTimestamp(), "%s %s is being deleted", kind, name)
	return string(object.GetUID())
}

// data is that of a ConfigMap, or of a Secret decoded.
func (s *scenario) data(kind, name string) map[string]string {
	s.Helper()
	data, _, err := unstructured.NestedStringMap(s.get(kind, name).Object, "data")
	require.NoError(s, err)
	for key, value := range data {
		if kind == "Secret" {
			plain, err := base64.StdEncoding.DecodeString(value)
			require.NoError(s, err)
			data[key] = string(plain)
		}
	}
	return data
}

func (s *scenario) value(configMap string) string {
	s.Helper()
	return s.data("ConfigMap", configMap)["value"]
}

func (s *scenario) kubectl(args ...string) string {
	s.Helper()
	return s.tool("kubectl", append([]string{"--kubeconfig", plane.Kubeconfig, "--namespace", s.name}, args...)...)
}

// field is what a JSONPath, without its braces, finds in an object.
func (s *scenario) field(kind, name, path string) string {
	s.Helper()
	query := jsonpath.New("").AllowMissingKeys(true)
	var text strings.Builder
	require.NoError(s, errors.Join(query.Parse("{"+path+"}"), query.Execute(&text, s.get(kind, name).Object)))
	return text.String()
}

// byHand runs kubectl on some YAML that is in no repo.
func (s *scenario) byHand(yaml string, args ...string) {
	s.Helper()
	s.kubectl(append(args, "--filename", s.saveFile("by-hand.yaml", s.expand(yaml)))...)
}

// patch merges JSON into an object, or into its status, as a field manager.
func (s *scenario) patch(manager, kind, name, patch string) {
	s.Helper()
	object, merge := s.get(kind, name), client.RawPatch(types.MergePatchType, []byte(patch))
	if strings.HasPrefix(patch, `{"status"`) && kind != "Widget" {
		require.NoError(s, admin.Status().Patch(s.Context(), object, merge, client.FieldOwner(manager)))
	} else {
		require.NoError(s, admin.Patch(s.Context(), object, merge, client.FieldOwner(manager)))
	}
}

// events are those about an app, the oldest first, each as its reason and message.
func (s *scenario) events(app string) []string {
	return strings.FieldsFunc(s.kubectl("get", "events", "--field-selector=involvedObject.kind=App,involvedObject.name="+app,
		`--output=jsonpath={range .items[*]}{.reason}: {.message}|{end}`), func(c rune) bool { return c == '|' })
}

func (s *scenario) httpDo(method, route string, header http.Header) (int, string) {
	s.Helper()
	request, err := http.NewRequestWithContext(s.Context(), method, s.daemon.URL+route, strings.NewReader("{}"))
	require.NoError(s, err)
	request.Header, request.Host = header, header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	require.NoError(s, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(s, err)
	return response.StatusCode, string(body)
}

func (s *scenario) httpGet(route string) string {
	s.Helper()
	code, body := s.httpDo(http.MethodGet, route, http.Header{})
	require.Equal(s, http.StatusOK, code)
	return body
}
