package main

import (
	"errors"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"
)

type record struct {
	ID, Name, Address string
	TTL               int
}

var records = kind[record]{
	path:      "/records",
	updatable: true,
	schema: map[string]*schema.Schema{
		"name":    {Type: schema.TypeString, Required: true, ForceNew: true},
		"address": {Type: schema.TypeString, Required: true, ForceNew: true},
		"ttl":     {Type: schema.TypeInt, Required: true},
	},
	load: func(d *schema.ResourceData) record {
		return record{Name: d.Get("name").(string), Address: d.Get("address").(string), TTL: d.Get("ttl").(int)}
	},
	store: func(d *schema.ResourceData, r record) error {
		d.SetId(r.ID)
		return errors.Join(d.Set("name", r.Name), d.Set("address", r.Address), d.Set("ttl", r.TTL))
	},
}
