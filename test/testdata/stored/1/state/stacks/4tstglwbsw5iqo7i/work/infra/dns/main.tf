terraform {
 backend "local" {}
}

variable "password" { sensitive = true }
resource "terraform_data" "server" {
  for_each = toset(["a", "b"])
  input    = var.password
}
output "id" { value = terraform_data.server["a"].id }
