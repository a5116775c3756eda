# terraform_data needs no provider, so this runs without a cloud account.

variable "name" {
  type = string
}

variable "cidr" {
  type = string
}

variable "domain" {
  type = string
}

resource "terraform_data" "network" {
  input = var.name
  # As with a real network, a new range means a new one.
  triggers_replace = var.cidr
}

resource "terraform_data" "dns_record" {
  input = "shop.${var.domain}"
}

output "subnet" {
  value = cidrsubnet(var.cidr, 8, 1)
}

output "hostname" {
  value = terraform_data.dns_record.input
}
