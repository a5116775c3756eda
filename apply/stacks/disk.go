package stacks

import (
	"errors"
	"syscall"
	"time"
)

const (
	// spareDisk is what must be free beyond a state's own needs, and fullDisk is as good as nothing.
	spareDisk = 16 << 20
	fullDisk  = 1 << 20
)

func freeSpace(dir string) (uint64, error) {
	var disk syscall.Statfs_t
	err := syscall.Statfs(dir, &disk)
	return disk.Bavail * uint64(disk.Bsize), err
}

// whenThereIsRoom is for a write of what exists only in memory. It waits for as long as the disk is full.
func whenThereIsRoom(write func() error) error {
	for {
		if err := write(); !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EDQUOT) {
			return err
		}
		time.Sleep(time.Second)
	}
}
