echo "${membership[*]}" | put "$state/joined" 600
sync "$state/joined"
