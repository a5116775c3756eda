package main

import (
	"net/http"
	"net/url"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"
)

// latestImage gives the ID that an image's name stands for at the moment.
func latestImage(api client) *schema.Resource {
	return &schema.Resource{
		Schema: map[string]*schema.Schema{"name": {Type: schema.TypeString, Required: true}},
		ReadContext: operation(func(d *schema.ResourceData) error {
			id, err := call[string](api, http.MethodGet, "/images/"+url.PathEscape(d.Get("name").(string)), nil)
			d.SetId(id)
			return err
		}),
	}
}
