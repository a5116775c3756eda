// Command provider is the OpenTofu provider for the cloud of test/internal/lab.
package main

import (
	"context"
	"os"

	"github.com/hashicorp/terraform-plugin-sdk/v2/diag"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"
	"github.com/hashicorp/terraform-plugin-sdk/v2/plugin"
)

func main() {
	plugin.Serve(&plugin.ServeOpts{ProviderAddr: "lab.test/windvane/lab", ProviderFunc: provider})
}

func provider() *schema.Provider {
	api := client{url: os.Getenv("LAB_CLOUD_URL"), token: os.Getenv("LAB_CLOUD_TOKEN")}
	return &schema.Provider{
		ConfigureContextFunc: func(context.Context, *schema.ResourceData) (any, diag.Diagnostics) {
			if api.url == "" || api.token == "" {
				return nil, diag.Errorf("set LAB_CLOUD_URL and LAB_CLOUD_TOKEN")
			}
			return nil, nil
		},
		ResourcesMap: map[string]*schema.Resource{
			"lab_network": networks.resource(api),
			"lab_server":  servers.resource(api),
			"lab_record":  records.resource(api),
		},
		DataSourcesMap: map[string]*schema.Resource{"lab_image": latestImage(api)},
	}
}
