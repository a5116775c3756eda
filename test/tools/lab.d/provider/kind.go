package main

import (
	"context"
	"errors"
	"net/http"

	"github.com/hashicorp/terraform-plugin-sdk/v2/diag"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"
)

// kind maps one collection of the API, whose items are Ts, to a type of resource.
type kind[T any] struct {
	path      string
	schema    map[string]*schema.Schema
	updatable bool
	load      func(*schema.ResourceData) T
	store     func(*schema.ResourceData, T) error // also sets the ID
}

func (k kind[T]) resource(api client) *schema.Resource {
	send := func(d *schema.ResourceData, method, path string) error {
		item, err := call(api, method, path, new(k.load(d)))
		if err != nil {
			// Else the SDK would record a refused update as done.
			d.Partial(true)
			return err
		}
		return k.store(d, item)
	}
	resource := &schema.Resource{
		Schema:   k.schema,
		Importer: &schema.ResourceImporter{StateContext: schema.ImportStatePassthroughContext},
		CreateContext: operation(func(d *schema.ResourceData) error {
			return send(d, http.MethodPost, k.path)
		}),
		ReadContext: operation(func(d *schema.ResourceData) error {
			item, err := call[T](api, http.MethodGet, k.path+"/"+d.Id(), nil)
			if err != nil {
				return forgetIfGone(d, err)
			}
			return k.store(d, item)
		}),
		DeleteContext: operation(func(d *schema.ResourceData) error {
			_, err := call[T](api, http.MethodDelete, k.path+"/"+d.Id(), nil)
			return forgetIfGone(d, err)
		}),
	}
	if k.updatable {
		resource.UpdateContext = operation(func(d *schema.ResourceData) error {
			return send(d, http.MethodPut, k.path+"/"+d.Id())
		})
	}
	return resource
}

func forgetIfGone(d *schema.ResourceData, err error) error {
	if errors.Is(err, errNotFound) {
		d.SetId("")
		return nil
	}
	return err
}

func operation(do func(*schema.ResourceData) error) func(context.Context, *schema.ResourceData, any) diag.Diagnostics {
	return func(_ context.Context, d *schema.ResourceData, _ any) diag.Diagnostics { return diag.FromErr(do(d)) }
}
