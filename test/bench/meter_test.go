//go:build bench

package bench

import (
	"slices"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
)

// meter reads the CPU time and the memory of a tool that keeps running.
type meter struct {
	*rig
	tool      string
	processes []procfs.Proc
	// counted is the CPU time that is in a sample already.
	counted time.Duration
}

func (r *rig) newMeter(tool string, pids ...int) *meter {
	m := &meter{rig: r, tool: tool}
	for _, pid := range pids {
		process, err := procfs.NewProc(pid)
		require.NoError(r, err)
		m.processes = append(m.processes, process)
	}
	return m
}

// family has the tool's processes, and the children that they have now, such as Windvane's workers.
func (m *meter) family() (stats []procfs.ProcStat) {
	all, err := procfs.AllProcs()
	require.NoError(m, err)
	for _, process := range all {
		stat, err := process.Stat()
		if err == nil && slices.ContainsFunc(m.processes, func(own procfs.Proc) bool { return own.PID == stat.PID || own.PID == stat.PPID }) {
			stats = append(stats, stat)
		}
	}
	require.GreaterOrEqual(m, len(stats), len(m.processes), "%s has ended", m.tool)
	return stats
}

// cpu also has that of the children that have ended.
func (m *meter) cpu() (total time.Duration) {
	const tick = 10 * time.Millisecond
	for _, stat := range m.family() {
		total += time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime) * tick
	}
	return total
}

func (m *meter) peakMiB() (total float64) {
	for _, stat := range m.family() {
		if process, err := procfs.NewProc(stat.PID); err == nil {
			status, _ := process.NewStatus() // a child may have just ended
			total += float64(status.VmHWM) / (1 << 20)
		}
	}
	return total
}

func (m *meter) awaitLull() {
	m.await("a lull", func() bool {
		before := m.cpu()
		time.Sleep(1200 * time.Millisecond)
		return m.cpu()-before < 15*time.Millisecond
	})
}

// skip keeps what has been spent so far out of the next sample.
func (m *meter) skip() {
	m.counted = m.cpu()
	m.takeRequests()
}

// sample waits for a lull, so that it has all that the work has led to, such as the push of status.
func (m *meter) sample(work string, wall time.Duration) {
	m.awaitLull()
	cpu := m.cpu()
	m.record(work, m.tool, sample{wall, cpu - m.counted, m.takeRequests(), m.peakMiB()})
	m.counted = cpu
}

func (m *meter) sampleIdle() {
	const idle = 5 * time.Second
	time.Sleep(idle)
	m.sample("idle", idle)
}
