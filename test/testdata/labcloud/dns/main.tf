terraform {
  required_providers {
    lab = { source = "lab.test/windvane/lab" }
  }
}

variable "record" {
  type = object({ name = string, ttl = number, addresses = list(string) })
}

resource "lab_record" "this" {
  for_each = toset(var.record.addresses)

  name    = var.record.name
  ttl     = var.record.ttl
  address = each.key
}
