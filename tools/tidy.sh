#!/usr/bin/env bash
# Usage, from the checkout's root: tools/tidy.sh BUILD_FOLDER [SOURCE...]
# Runs clang-tidy in parallel on those of the sources that the build compiles.
#
# A pass is remembered as an empty file, named by a hash of all that decides the verdict: the tool,
# this script, the configuration, the compiler's flags, and every file that the source includes. The
# checkout's own path is left out, so clones share verdicts.
set -euo pipefail

readonly build=$1 verdicts=${XDG_CACHE_HOME:-$HOME/.cache}/hetd/clang-tidy verdicts_to_keep=5000
shift
root=$(pwd -P)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$verdicts"

tool=$(
  clang-tidy-22 --version | grep version
  git ls-files -z '*.clang-tidy' | xargs -0 sha256sum tools/tidy.sh
)

# key_of UNIT, where the file UNIT holds a source, its command, then all that it reads, a line each.
# The lines are sorted last, since the order of whole paths depends on where the checkout lies.
key_of() {
  local text
  text=$(echo "$tool" && head -n 2 "$1" && tail -n +3 "$1" | xargs -d '\n' sha256sum) || return
  printf %s "${text//"$root"/.}" | LC_ALL=C sort | sha256sum | cut -d ' ' -f 1
}

check() {
  local unit=$1 source key output
  read -r source <"$unit"
  key=$(key_of "$unit") || return
  if [[ ! -e $verdicts/$key ]]; then
    # Without --config-file, which would make the naming check work through system headers too.
    if ! output=$(clang-tidy-22 --quiet -p "$work" "$source" 2>&1); then
      grep -v ' generated\.$' <<<"$output"
      touch "$unit.failed"
      return 1
    fi
    echo "clang-tidy: ${source#"$root"/} passed in $SECONDS s"
    touch "$unit.checked"
    [[ $(key_of "$unit") == "$key" ]] || return 0 # Edited meanwhile.
  fi
  touch "$verdicts/$key"
}

jq --arg root "$root/" 'map(select(.file | IN($root + $ARGS.positional[]))) | unique_by(.file)' \
  --args "$@" <"$build/compile_commands.json" >"$work/compile_commands.json"
clang-scan-deps-22 -format=experimental-full -compilation-database "$work/compile_commands.json" \
  >"$work/includes.json"

mkdir "$work/units"
total=0
while IFS= read -r -d '' description; do
  total=$((total + 1))
  echo "$description" >"$work/units/$total"
done < <(jq -j --slurpfile database "$work/compile_commands.json" '
  INDEX($database[0][]; .file) as $entries | ."translation-units"[].commands[0]
  | [."input-file", $entries[."input-file"].command] + (."file-deps" | unique)
  | join("\n") + "\u0000"' "$work/includes.json")
if ((total != $(jq length "$work/compile_commands.json"))); then
  echo "clang-tidy: could not list the includes of every source" >&2
  exit 1
fi

export -f key_of check
export root work verdicts tool
status=0
# shellcheck disable=SC2016 # The inner shell expands these.
seq "$total" | xargs -r -n 1 -P "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" \
  bash -o pipefail -c 'check "$work/units/$1"' check || status=1

find "$verdicts" -type f -printf '%T@ %p\n' | sort -rn | tail -n "+$((verdicts_to_keep + 1))" |
  cut -d ' ' -f 2- | xargs -r -d '\n' rm -f

count() { find "$work/units" -name "*.$1" | wc -l; }
echo "clang-tidy: $total files, of which $(count checked) passed anew and $(count failed) failed"
((status == 0))
