systemctl mask --quiet --now ssh.service ssh.socket
