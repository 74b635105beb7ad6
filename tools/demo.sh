#!/usr/bin/env bash
# Usage: tools/demo.sh PROGRAMS_FOLDER
# Starts a private daemon, lists its devices, solves a generated system, and leaves nothing behind.
set -euo pipefail

readonly bin=$1
folder=$(mktemp -d -t hetd-demo.XXXXXX)
readonly folder address=unix:$folder/s
daemon=

stop() {
  if [[ -n $daemon ]] && kill -TERM "$daemon" 2>/dev/null; then wait "$daemon" || :; fi
  rm -rf "$folder"
}
trap stop EXIT

give_up() {
  echo "demo: $1" >&2
  cat "$folder/hetd.log" "$folder/het.log" >&2
  exit 1
}

show() {
  printf '\n$ het %s\n' "$*"
  "$bin/het" --address "$address" "$@"
}

"$bin/hetd" --socket "$folder/s" --state "$folder/state" &>"$folder/hetd.log" &
daemon=$!

readonly deadline=$((SECONDS + 60))
until "$bin/het" --address "$address" devices &>"$folder/het.log"; do
  kill -0 "$daemon" 2>/dev/null || give_up "the daemon exited"
  ((SECONDS < deadline)) || give_up "the daemon did not answer within a minute"
  sleep 0.1
done

show devices
show solve random:4000
