package spec

import (
	"encoding/json"
	"errors"
	"slices"
)

// Rental is what a pool has whose machines come from a Provider's template.
type Rental struct {
	Provider  string                     `json:"provider" jsonschema_description:"The Provider whose template makes its machines, in place of hosts."`
	Count     Size                       `json:"count" jsonschema_description:"How many machines it has."`
	Autoscale *Autoscale                 `json:"autoscale" jsonschema_description:"In place of count, for workers."`
	Zones     []string                   `json:"zones" jsonschema_description:"Its machines are spread over these."`
	Machine   Hardware                   `json:"machine" jsonschema_description:"A change replaces the machines."`
	Inputs    map[string]json.RawMessage `json:"inputs" jsonschema_description:"The template's own settings, over the Provider's. A change replaces the machines."`
}

// Hardware is a kind of machine, in its cloud's words.
type Hardware struct {
	Type     string `json:"type" jsonschema_description:"The kind of machine, in its cloud's words."`
	Image    string `json:"image" jsonschema_description:"The image to boot, likewise."`
	Disk     Count  `json:"disk,omitzero" jsonschema_description:"In GiB. The default is the template's."`
	DataDisk Count  `json:"dataDisk,omitzero" jsonschema_description:"A second disk, in GiB."`
}

// Size is a number of machines.
type Size int

// Check validates the number.
func (s Size) Check() error {
	if s < 0 || s > 1000 {
		return errors.New("it must be from 0 to 1000")
	}
	return nil
}

// Module is one module of a Provider's template. Its Inputs lack those that Windvane gives.
type Module struct {
	Provider string `json:"provider"`
	DesiredStack
	// Takes are those of Windvane's variables that it declares.
	Takes []string `json:"takes"`
	// Sum changes with its code and its inputs, and not with where it is read from. It is not keyed.
	Sum string `json:"sum"`
}

// CloudPool is a pool whose machines are made by a template.
type CloudPool struct {
	// Like is what each of its machines has from the pool. Its key is empty where one is generated.
	Like        Machine `json:"like"`
	RenamedFrom string  `json:"renamedFrom"`
	// Count is the least, with Autoscale.
	Count     int        `json:"count"`
	Autoscale *Autoscale `json:"autoscale"`
	Region    string     `json:"region"`
	Zones     []string   `json:"zones"`
	Hardware  Hardware   `json:"hardware"`
	Module    *Module    `json:"module"`
	// Network is nil if the template has none.
	Network *Module `json:"network"`
}

// Modules lists those of all pools and DNS names.
func (d *DesiredMachines) Modules() (modules []*Module) {
	for _, pool := range d.CloudPools {
		modules = append(modules, pool.Module, pool.Network)
	}
	for _, balancer := range d.Balancers {
		modules = append(modules, balancer.Module)
	}
	return slices.DeleteFunc(modules, func(m *Module) bool { return m == nil })
}
