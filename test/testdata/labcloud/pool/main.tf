terraform {
  required_providers {
    lab = { source = "lab.test/windvane/lab" }
  }
}

variable "cluster" {
  type = object({ name = string })
}

variable "pool" {
  type = object({ role = string, public_key = string })
}

variable "machines" {
  type = map(object({ zone = string, type = string, image = string, disk = number }))
}

variable "network" {
  type = object({ id = string })
}

# A setting of this template's own.
variable "needs_proxy" {
  type    = bool
  default = false
}

data "lab_image" "latest" {
  for_each = var.machines

  name = each.value.image
}

resource "lab_server" "this" {
  for_each = var.machines

  name       = "${var.cluster.name}-${each.key}"
  network    = var.network.id
  role       = var.pool.role
  zone       = each.value.zone
  type       = each.value.type
  image      = data.lab_image.latest[each.key].id
  disk       = each.value.disk
  public_key = var.pool.public_key
}

output "machines" {
  value = {
    for name, server in lab_server.this : name => {
      address         = server.public_address
      private_address = server.private_address
      user            = "admin"
      host_key        = server.host_key
      needs_proxy     = var.needs_proxy
    }
  }
}
