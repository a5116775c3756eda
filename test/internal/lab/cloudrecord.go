//go:build linux

package lab

import (
	"fmt"
	"net/netip"
	"slices"
)

// record is one address of a DNS name. Nothing serves it.
type record struct {
	ID, Name, Address string
	TTL               int
}

// Records returns the sorted addresses of each DNS name. One that was created twice is there twice.
func (c *Cloud) Records() map[string][]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	names := map[string][]string{}
	for _, r := range c.records {
		names[r.Name] = append(names[r.Name], r.Address)
	}
	for _, addresses := range names {
		slices.Sort(addresses)
	}
	return names
}

// TTL returns the longest of a name's records, in seconds, or 0 if it has none.
func (c *Cloud) TTL(name string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	longest := 0
	for _, r := range c.records {
		if r.Name == name {
			longest = max(longest, r.TTL)
		}
	}
	return longest
}

func (c *Cloud) createRecord(r record) (record, error) {
	if address, err := netip.ParseAddr(r.Address); err != nil || !address.Is4() {
		return record{}, fmt.Errorf("%q is not an IPv4 address", r.Address)
	}
	err := c.change(Call{Create, KindRecord, r.Name}, func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		r.ID = c.newID(KindRecord)
		c.records = append(c.records, r)
		return nil
	})
	return r, err
}

func (c *Cloud) readRecord(id string) (record, error) { return c.withRecord(id, func(int) {}) }

func (c *Cloud) updateRecord(id string, want record) (record, error) {
	r, err := c.changeRecord(Update, id, func(i int) { c.records[i].TTL = want.TTL })
	r.TTL = want.TTL
	return r, err
}

func (c *Cloud) deleteRecord(id string) (record, error) {
	return c.changeRecord(Delete, id, func(i int) { c.records = slices.Delete(c.records, i, i+1) })
}

func (c *Cloud) changeRecord(verb Verb, id string, do func(index int)) (record, error) {
	r, err := c.readRecord(id)
	if err != nil {
		return record{}, err
	}
	return r, c.change(Call{verb, KindRecord, r.Name}, func() error {
		_, err := c.withRecord(id, do)
		return err
	})
}

// withRecord calls do with c.mu held, and returns the record as it was before.
func (c *Cloud) withRecord(id string, do func(index int)) (record, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.records, func(r record) bool { return r.ID == id })
	if i < 0 {
		return record{}, errNotFound
	}
	r := c.records[i]
	do(i)
	return r, nil
}
