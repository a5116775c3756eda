//go:build linux

package lab

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
)

// LatestImage returns the ID that the name of an image stands for, such as debian-12@1. Every name
// is Debian 12, but on "dead" sshd never answers, and "ancient" says that it is Debian 10.
func (c *Cloud) LatestImage(name string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.latestImage(name)
}

// PublishImage moves a name on to a new ID, and returns it. The older IDs still boot.
func (c *Cloud) PublishImage(name string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.images[name]++
	return c.latestImage(name)
}

func (c *Cloud) latestImage(name string) string { return fmt.Sprintf("%s@%d", name, c.images[name]+1) }

// imageScript returns what turns a fresh host into one of that image, which for most is nothing.
func (c *Cloud) imageScript(id string) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	name, suffix, _ := strings.Cut(id, "@")
	if version, err := strconv.Atoi(suffix); err != nil || version < 1 || version > c.images[name]+1 {
		return "", fmt.Errorf("there is no image with the ID %q", id)
	}
	text, err := scripts.ReadFile("scripts/images/" + name + ".sh")
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(text), err
}
