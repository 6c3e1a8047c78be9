#!/usr/bin/env bash
# Read before each script of this folder. In them, as in the pages, ports 255N and 855N become free ones.
set -Eeuo pipefail

finish() {
  local status=$? running
  trap - ERR
  mapfile -t running < <(jobs -p)
  kill "${running[@]}" 2>/dev/null || true
  wait
  ((status == 0)) || find "$DOCS_WORK/checkout" -name '*.log' -exec tail -v -n 20 {} +
}
trap finish EXIT

# Names the line that has failed. A block's file has the page's name up to its '#'.
blame() {
  local file=${1#"$DOCS_WORK"/*/}
  echo "${file%#*}:$2: this has failed" >&2
}
trap 'blame "${BASH_SOURCE[0]}" $LINENO' ERR

# block ADDRESS: prints it.
block() {
  echo "$1" >>"$DOCS_WORK/reached"
  cat "$DOCS_WORK/blocks/$1"
}

# run ADDRESS: runs an sh or console block in this shell.
run() {
  block "$1" >/dev/null
  # shellcheck source=/dev/null
  source "$DOCS_WORK/blocks/$1"
}

# expect STATUS PATTERN COMMAND: checks how the command ends, and all that it prints.
expect() {
  local status=0 printed
  printed=$(eval "$3" 2>&1) || status=$?
  [[ $status == "$1" && $printed =~ $2 ]] && return
  printf '$ %s\nended with %s and printed:\n%s\nExpected were %s and:\n%s\n' "$3" "$status" "$printed" "$1" "$2" >&2
  return 1
}

# stop: ends the last job that was started, which must exit with 0.
stop() {
  kill $!
  wait $!
}

# move_ports: gives our ports to the file that `troupe new` wrote in this folder.
move_ports() {
  sed -i "s/:255/:$DOCS_PORTS/; s/:855/:$((DOCS_PORTS + 1))/" node.yaml
}
