package kube

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// An inventory is gzipped JSON in a ConfigMap, its head. What does not fit goes
// into shards named by their content, which are written first, so that one
// update of the head replaces the whole.
const (
	systemNamespace = "windvane-system"
	headLabel       = "windvane.dev/inventory"
	shardLabel      = "windvane.dev/inventory-shard"
	inventoryFormat = "1"
	shardSize       = 900 << 10
	contentKey      = "owners.json.gz"
)

// head is the part of an inventory that says whose it is and where the rest is.
type head struct {
	resourceVersion string // empty if there is no inventory
	installation    string
	shards          []string
}

func configMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: systemNamespace, Name: name}}
}

func headName(cluster string) string { return "inventory." + cluster }

func readInventory(ctx context.Context, api client.Client, cluster string) (head, owners, error) {
	object := configMap(headName(cluster))
	if err := api.Get(ctx, client.ObjectKeyFromObject(object), object); isAbsent(err) {
		return head{}, owners{}, nil
	} else if err != nil {
		return head{}, nil, fmt.Errorf("read the inventory: %w", err)
	}
	return decodeInventory(ctx, api, object)
}

func decodeInventory(ctx context.Context, api client.Client, object *corev1.ConfigMap) (head, owners, error) {
	found := head{resourceVersion: object.ResourceVersion, installation: object.Data["installation"], shards: strings.Fields(object.Data["shards"])}
	if format := object.Data["format"]; format != inventoryFormat {
		return found, nil, fmt.Errorf("the ConfigMap %s/%s has format %q, and this Windvane reads %s. Upgrade Windvane", systemNamespace, object.Name, format, inventoryFormat)
	}
	compressed := object.BinaryData[contentKey]
	for _, name := range found.shards {
		shard := configMap(name)
		err := api.Get(ctx, client.ObjectKeyFromObject(shard), shard)
		if isAbsent(err) {
			// It is damage only if the head has not been replaced since it was read.
			latest := configMap(object.Name)
			if err = api.Get(ctx, client.ObjectKeyFromObject(latest), latest); isAbsent(err) {
				return head{}, owners{}, nil
			} else if err == nil && latest.ResourceVersion != object.ResourceVersion {
				return decodeInventory(ctx, api, latest)
			}
		}
		if err != nil {
			return found, nil, fmt.Errorf("read the inventory: %w", err)
		}
		compressed = append(compressed, shard.BinaryData[contentKey]...)
	}
	content, err := decodeOwners(compressed)
	if err != nil {
		return found, nil, fmt.Errorf("the inventory in the ConfigMap %s/%s is damaged: %w. Delete it: Windvane makes a new one, and prunes nothing that the old one listed",
			systemNamespace, object.Name, err)
	}
	return found, content, nil
}

func encodeOwners(content owners) ([]byte, error) {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	err := errors.Join(json.NewEncoder(writer).Encode(content), writer.Close())
	return compressed.Bytes(), err
}

// decodeOwners reads to the end, where gzip has its checksum.
func decodeOwners(compressed []byte) (content owners, err error) {
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(reader)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &content); err != nil {
		return nil, err
	} else if content == nil {
		return nil, errors.New("it is null")
	}
	return content, nil
}

// neighbours returns the inventories of the other Clusters on this API server.
func (inv *inventory) neighbours(ctx context.Context) (map[string]owners, error) {
	var list corev1.ConfigMapList
	if err := inv.client.List(ctx, &list, client.InNamespace(systemNamespace), client.HasLabels{headLabel}); err != nil {
		return nil, fmt.Errorf("list the inventories: %w", err)
	}
	found := map[string]owners{}
	for _, object := range list.Items {
		if cluster := object.Labels[headLabel]; object.Name != headName(inv.cluster) {
			var err error
			if _, found[cluster], err = decodeInventory(ctx, inv.client, &object); err != nil {
				return nil, err
			}
		}
	}
	return found, nil
}

func (inv *inventory) confirm(ctx context.Context) error {
	var object metav1.PartialObjectMetadata
	object.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("ConfigMap"))
	if err := inv.client.Get(ctx, client.ObjectKey{Namespace: systemNamespace, Name: headName(inv.cluster)}, &object); err != nil {
		return fmt.Errorf("read the inventory: %w", err)
	}
	if object.ResourceVersion != inv.head.resourceVersion {
		return apierrors.NewConflict(corev1.Resource("configmaps"), object.Name, errors.New("something else keeps changing it"))
	}
	return nil
}

func (inv *inventory) write(ctx context.Context, content owners) error {
	compressed, err := encodeOwners(content)
	if err != nil {
		return err
	}
	chunks := slices.Collect(slices.Chunk(compressed, shardSize))
	inv.swept = inv.swept && len(chunks) == 1 && len(inv.head.shards) == 0
	next := head{installation: inv.installation}
	for _, chunk := range chunks[1:] {
		shard := configMap(fmt.Sprintf("%s.%.8x", headName(inv.cluster), sha256.Sum256(chunk)))
		shard.Labels, shard.BinaryData = map[string]string{shardLabel: inv.cluster}, map[string][]byte{contentKey: chunk}
		if err := client.IgnoreAlreadyExists(inv.create(ctx, shard)); err != nil {
			return fmt.Errorf("write the inventory: %w", err)
		}
		next.shards = append(next.shards, shard.Name)
	}

	// These are listed first: one that is made after the head is written is a later writer's.
	var shards []string
	var sweepErr error
	if !inv.swept {
		shards, sweepErr = listShards(ctx, inv.client, inv.cluster)
	}
	object := configMap(headName(inv.cluster))
	object.ResourceVersion, object.Labels = inv.head.resourceVersion, map[string]string{headLabel: inv.cluster}
	object.Data = map[string]string{"format": inventoryFormat, "installation": inv.installation, "shards": strings.Join(next.shards, " ")}
	object.BinaryData = map[string][]byte{contentKey: chunks[0]}
	if object.ResourceVersion == "" {
		err = inv.create(ctx, object)
	} else {
		err = inv.client.Update(ctx, object)
	}
	if err != nil {
		return fmt.Errorf("write the inventory: %w", err)
	}
	// Nothing refers to a shard that stays, and the next write tries again.
	inv.swept = cmp.Or(sweepErr, deleteShards(ctx, inv.client, shards, next.shards)) == nil
	next.resourceVersion = object.ResourceVersion
	inv.take(next, content)
	return nil
}

func (inv *inventory) create(ctx context.Context, object *corev1.ConfigMap) error {
	err := inv.client.Create(ctx, object)
	if !apierrors.IsNotFound(err) {
		return err
	}
	if err := inv.client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: systemNamespace}}); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	return inv.client.Create(ctx, object)
}

// listShards also finds those that a failed write or a crash has left.
func listShards(ctx context.Context, api client.Client, cluster string) (names []string, err error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("ConfigMapList"))
	err = api.List(ctx, &list, client.InNamespace(systemNamespace), client.MatchingLabels{shardLabel: cluster})
	for _, shard := range list.Items {
		names = append(names, shard.Name)
	}
	return names, err
}

func deleteShards(ctx context.Context, api client.Client, names, kept []string) (err error) {
	for _, name := range names {
		if err == nil && !slices.Contains(kept, name) {
			err = ignoreAbsent(api.Delete(ctx, configMap(name)))
		}
	}
	return err
}

func removeInventory(ctx context.Context, api client.Client, cluster string) error {
	if err := ignoreAbsent(api.Delete(ctx, configMap(headName(cluster)))); err != nil {
		return err
	}
	shards, err := listShards(ctx, api, cluster)
	return cmp.Or(err, deleteShards(ctx, api, shards, nil))
}
