# cloud-init may still be adding packages, disks or a name. What it fails at is for the checks to find.
! command -v cloud-init >/dev/null || cloud-init status --wait >/dev/null 2>&1 || true
