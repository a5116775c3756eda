package main

import (
	"errors"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"
)

type server struct {
	Name, Network, Role, Zone, Type, Image, PublicKey string
	Disk                                              int
	ID, PublicAddress, PrivateAddress, HostKey        string
}

var servers = kind[server]{
	path: "/servers",
	schema: map[string]*schema.Schema{
		"name":            {Type: schema.TypeString, Required: true, ForceNew: true},
		"network":         {Type: schema.TypeString, Required: true, ForceNew: true},
		"role":            {Type: schema.TypeString, Required: true, ForceNew: true},
		"zone":            {Type: schema.TypeString, Optional: true, ForceNew: true},
		"type":            {Type: schema.TypeString, Required: true, ForceNew: true},
		"image":           {Type: schema.TypeString, Required: true, ForceNew: true},
		"disk":            {Type: schema.TypeInt, Optional: true, ForceNew: true},
		"public_key":      {Type: schema.TypeString, Required: true, ForceNew: true},
		"public_address":  {Type: schema.TypeString, Computed: true},
		"private_address": {Type: schema.TypeString, Computed: true},
		"host_key":        {Type: schema.TypeString, Computed: true},
	},
	load: func(d *schema.ResourceData) server {
		text := func(key string) string { return d.Get(key).(string) }
		return server{
			Name: text("name"), Network: text("network"), Role: text("role"), Zone: text("zone"), Type: text("type"),
			Image: text("image"), Disk: d.Get("disk").(int), PublicKey: text("public_key"),
		}
	},
	store: func(d *schema.ResourceData, s server) error {
		d.SetId(s.ID)
		return errors.Join(
			d.Set("name", s.Name), d.Set("network", s.Network), d.Set("role", s.Role), d.Set("zone", s.Zone), d.Set("type", s.Type),
			d.Set("image", s.Image), d.Set("disk", s.Disk), d.Set("public_key", s.PublicKey),
			d.Set("public_address", s.PublicAddress), d.Set("private_address", s.PrivateAddress), d.Set("host_key", s.HostKey),
		)
	},
}
