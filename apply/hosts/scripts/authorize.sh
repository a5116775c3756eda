# Copies each line that has the old key, with its options, for the new one. With no new key it removes them.
file=$(getent passwd "$user" | cut --delimiter : --fields 6)/.ssh/authorized_keys
has() { grep --quiet --no-messages --fixed-strings "$1" "$file"; }
if [[ -z $new ]]; then
  has "$old" || return 0
elif has "$new"; then
  return 0
else
  has "$old" || fail "the former key is not in $file. Add the new one wherever that is"
fi
awk -v old="$old" -v new="$new" '
  { at = index($0, old) }
  !at || new != "" { print }
  at && new != "" { print substr($0, 1, at - 1) new " windvane" }' "$file" >"$scratch/keys"
# The folder is the user's, so it is the user who writes there.
runuser --user "$user" -- sh -c 'umask 077 && cat >"$1.windvane" && sync "$1.windvane" && mv -f "$1.windvane" "$1"' sh "$file" <"$scratch/keys"
