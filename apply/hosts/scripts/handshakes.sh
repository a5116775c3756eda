# Prints the keys of the peers that have not answered.
silent() { wg show windvane-mesh latest-handshakes | awk '$2 == 0 { print $1 }' | grep --fixed-strings --line-regexp --file <(printf '%s\n' "${keys[@]}"); }
all_answer() { ! silent; }
await 45 all_answer || silent || true
