package machines

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/windvane-dev/windvane/render/spec"
)

const (
	snapshotSuffix  = ".db.gz.age"
	snapshotTimeout = 30 * time.Minute
)

// schedule is when etcd is saved. It is in the record, so that this goes on while a plan is held or a definition is broken.
type schedule struct {
	Every time.Duration `json:"every"`
	Keep  int           `json:"keep"`
}

func (p *Plan) snapshotFile(name spec.SnapshotName) string {
	return filepath.Join(p.cluster.SnapshotDir, p.cluster.ID, string(name)+snapshotSuffix)
}

// snapshots lists them, the oldest first.
func (p *Plan) snapshots() (names []spec.SnapshotName) {
	entries, _ := os.ReadDir(filepath.Dir(p.snapshotFile(""))) // there is no folder before the first
	for _, entry := range entries {
		if name, is := strings.CutSuffix(entry.Name(), snapshotSuffix); is && spec.SnapshotName(name).Check() == nil {
			names = append(names, spec.SnapshotName(name))
		}
	}
	return names
}

// snapshotDue is zero if none is scheduled.
func (p *Plan) snapshotDue() time.Time {
	r := p.record
	if r.UID == "" || r.Fixed.ExternalEtcd || r.Snapshots.Keep == 0 {
		return time.Time{}
	}
	due := r.Built
	for _, name := range p.snapshots() {
		// One that a wrong clock has dated far ahead would put off all others until then.
		if taken, _ := name.Parts(); !taken.Before(r.Built.Truncate(time.Second)) && time.Until(taken) < r.Snapshots.Every {
			due = taken.Add(r.Snapshots.Every)
		}
	}
	return due
}

func (p *Plan) takeDueSnapshot(ctx context.Context) error {
	if due := p.snapshotDue(); due.IsZero() || due.After(time.Now()) || p.seen.unreachable != nil {
		return nil
	}
	return p.takeSnapshot(ctx, p.nextSnapshot())
}

func (p *Plan) nextSnapshot() spec.SnapshotName {
	return spec.NameSnapshot(time.Now(), p.record.Fixed.Version)
}

func (p *Plan) takeSnapshot(ctx context.Context, taken spec.SnapshotName) error {
	file := p.snapshotFile(taken)
	err := os.MkdirAll(filepath.Dir(file), 0o700)
	if err == nil {
		err = p.askAnyEtcdFor(ctx, snapshotTimeout, "", func(ctx context.Context, conn *grpc.ClientConn) error { return p.download(ctx, conn, file) })
	}
	if err != nil {
		return fmt.Errorf("take a snapshot of etcd: %w", err)
	}
	for _, name := range expired(p.snapshots(), taken, p.record.Snapshots.Keep, p.record.Restoring, p.record.Wished, p.record.BeforeUpgrade) {
		// The schedule and a plan can both be at this, so it may be gone.
		err = errors.Join(err, os.RemoveAll(p.snapshotFile(name)))
	}
	// These are what a killed daemon has left.
	parts, _ := filepath.Glob(filepath.Join(filepath.Dir(file), ".*"+snapshotSuffix+"*"))
	for _, part := range parts {
		if info, _ := os.Stat(part); info != nil && time.Since(info.ModTime()) > snapshotTimeout {
			_ = os.Remove(part)
		}
	}
	return err
}

// expired spares the last from before an upgrade, which is the only way back. One that a wrong
// clock has dated after the one just taken stays, and takes the place of no other.
func expired(names []spec.SnapshotName, taken spec.SnapshotName, keep int, spared ...spec.SnapshotName) []spec.SnapshotName {
	names = slices.DeleteFunc(slices.Clone(names), func(name spec.SnapshotName) bool { return name > taken })
	_, version := taken.Parts()
	for _, name := range slices.Backward(names) {
		if _, other := name.Parts(); other != version {
			spared = append(spared, name)
			break
		}
	}
	return slices.DeleteFunc(names[:max(0, len(names)-max(1, keep))], func(name spec.SnapshotName) bool { return slices.Contains(spared, name) })
}

func (p *Plan) download(ctx context.Context, conn *grpc.ClientConn, name string) error {
	// A member that is cut off would give what it last had.
	if _, err := etcdserverpb.NewClusterClient(conn).MemberList(ctx, &etcdserverpb.MemberListRequest{Linearizable: true}); err != nil {
		return err
	}
	stream, err := etcdserverpb.NewMaintenanceClient(conn).Snapshot(ctx, &etcdserverpb.SnapshotRequest{})
	if err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(name, renameio.WithTempDir(filepath.Dir(name)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	sealed, err := p.cluster.Store.Key().Writer(p.cluster.ID, file)
	if err != nil {
		return err
	}
	packed, _ := gzip.NewWriterLevel(sealed, gzip.BestSpeed) // the level exists
	for err == nil {
		var piece *etcdserverpb.SnapshotResponse
		if piece, err = stream.Recv(); err == nil {
			_, err = packed.Write(piece.GetBlob())
		}
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	if err := errors.Join(packed.Close(), sealed.Close()); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// readSnapshot has use read all of one. A damaged one fails before its end.
func (p *Plan) readSnapshot(name spec.SnapshotName, use func(io.Reader) error) error {
	file, err := os.Open(p.snapshotFile(name))
	if err != nil {
		return err
	}
	defer file.Close()
	plain, err := p.cluster.Store.Key().Reader(p.cluster.ID, file)
	if err == nil {
		plain, err = gzip.NewReader(plain)
	}
	if err == nil {
		err = use(plain)
	}
	if err != nil {
		return fmt.Errorf("the snapshot %s: %w", name, err)
	}
	return nil
}
