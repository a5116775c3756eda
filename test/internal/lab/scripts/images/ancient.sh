sed --in-place --follow-symlinks 's/\b12\b/10/; s/bookworm/buster/' /etc/os-release
