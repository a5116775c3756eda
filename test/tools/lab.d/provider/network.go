package main

import (
	"errors"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"
)

type network struct {
	ID, Name, Region, CIDR string
	Rules                  []rule
}

type rule struct {
	Role, Protocol string
	Port           int
	From           []string
}

var networks = kind[network]{
	path:      "/networks",
	updatable: true,
	schema: map[string]*schema.Schema{
		"name":   {Type: schema.TypeString, Required: true, ForceNew: true},
		"region": {Type: schema.TypeString, Optional: true, ForceNew: true},
		"cidr":   {Type: schema.TypeString, Computed: true},
		"rule": {Type: schema.TypeList, Optional: true, Elem: &schema.Resource{Schema: map[string]*schema.Schema{
			"role":     {Type: schema.TypeString, Required: true},
			"protocol": {Type: schema.TypeString, Required: true},
			"port":     {Type: schema.TypeInt, Required: true},
			"from":     {Type: schema.TypeList, Required: true, Elem: &schema.Schema{Type: schema.TypeString}},
		}}},
	},
	load: func(d *schema.ResourceData) network {
		n := network{Name: d.Get("name").(string), Region: d.Get("region").(string)}
		for _, block := range d.Get("rule").([]any) {
			fields := block.(map[string]any)
			r := rule{Role: fields["role"].(string), Protocol: fields["protocol"].(string), Port: fields["port"].(int)}
			for _, item := range fields["from"].([]any) {
				// The SDK gives nil for an empty string, which is the API's to refuse.
				cidr, _ := item.(string)
				r.From = append(r.From, cidr)
			}
			n.Rules = append(n.Rules, r)
		}
		return n
	},
	store: func(d *schema.ResourceData, n network) error {
		var blocks []map[string]any
		for _, r := range n.Rules {
			blocks = append(blocks, map[string]any{"role": r.Role, "protocol": r.Protocol, "port": r.Port, "from": r.From})
		}
		d.SetId(n.ID)
		return errors.Join(d.Set("name", n.Name), d.Set("region", n.Region), d.Set("cidr", n.CIDR), d.Set("rule", blocks))
	},
}
