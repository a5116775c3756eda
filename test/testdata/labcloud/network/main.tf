terraform {
  required_providers {
    lab = { source = "lab.test/windvane/lab" }
  }
}

variable "cluster" {
  type = object({ name = string })
}

variable "site" {
  type = object({ id = string, region = string })
}

variable "firewall" {
  type = list(object({ role = string, protocol = string, port = number, from = list(string) }))
}

resource "lab_network" "this" {
  name   = "${var.cluster.name}-${var.site.id}"
  region = var.site.region

  dynamic "rule" {
    for_each = var.firewall
    content {
      role     = rule.value.role
      protocol = rule.value.protocol
      port     = rule.value.port
      from     = rule.value.from
    }
  }
}

# Every output reaches the pools of this site, in var.network.
output "id" {
  value = lab_network.this.id
}
