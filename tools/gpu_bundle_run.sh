#!/usr/bin/env bash
# The GPU bundle's one script. `run --help` says what it does.
set -uo pipefail

usage() {
  cat <<'END'
Usage: run [--logs FOLDER] [--seconds N] [--doubles] [STEP_PATTERN]

Runs hetd's conformance suite, end-to-end tests and benchmarks on this machine's devices, and prints
one table. It exits with 1 if a step fails or is cut short. A missed target is only shown.

  --logs FOLDER   Keep each step's output there. Otherwise only a failed step's end is printed.
  --seconds N     The time for all steps together (default: 460).
  --doubles       Run on the doubles of the GPU drivers, in place of the machine's devices.
  STEP_PATTERN    Run only the steps whose names match this extended regular expression.
END
}

logs='' budget=460 pattern='' doubles=false
while (($# > 0)); do
  case $1 in
    --logs) logs=${2:?--logs needs a folder} && shift ;;
    --seconds) budget=${2:?--seconds needs a number} && shift ;;
    --doubles) doubles=true ;;
    -h | --help) usage && exit ;;
    -*) usage >&2 && exit 2 ;;
    *) pattern=$1 ;;
  esac
  shift
done
if [[ ! $budget =~ ^[1-9][0-9]*$ ]]; then usage >&2 && exit 2; fi

work=$(mktemp -d) || exit
trap 'rm -rf "$work"' EXIT
export HETD_BUNDLE=$work/programs TMPDIR=$work/t
logs=${logs:-$work/logs}
mkdir -p "$HETD_BUNDLE" "$TMPDIR" "$logs" || exit
tar -xzf "$(dirname "${BASH_SOURCE[0]}")/programs.tar.gz" --no-same-owner -C "$HETD_BUNDLE" || exit
libraries=$HETD_BUNDLE/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

# A container often has NVIDIA's OpenCL driver without the file that announces it.
if [[ -e /dev/nvidiactl && -z ${OCL_ICD_VENDORS-} ]]; then
  export OCL_ICD_VENDORS=libnvidia-opencl.so.1
fi

status=0
row() { printf '%s\t%s\t%s\t%s\n' "$@" >>"$work/table"; }

# step NAME MOST_SECONDS SUMMARISER COMMAND...
# The summariser turns the log on its input into lines of a device, a tab and a result.
step() {
  local name=$1 limit=$2 summarise=$3 log=$logs/${1// /-}.log start=$SECONDS code device result
  shift 3
  [[ $name =~ $pattern ]] || return 0
  limit=$((limit < budget - SECONDS ? limit : budget - SECONDS))
  if ((limit <= 0)); then
    row "$name" - "NOT RUN: no time was left" 0
    status=1
    return
  fi
  echo "$name ..." >&2
  timeout --kill-after=5 "$limit" env LD_LIBRARY_PATH="$libraries" "$@" >"$log" 2>&1
  code=$?
  while IFS=$'\t' read -r device result; do
    row "$name" "$device" "$result" $((SECONDS - start))
  done < <("$summarise" <"$log")
  if ((code == 0)); then return; fi
  result="FAILED with status $code"
  if ((code == 124)); then result="CUT SHORT after $limit s"; fi
  row "$name" - "$result" $((SECONDS - start))
  { grep -A 8 ': Failure$' "$log" | head -n 40; tail -n 12 "$log"; } >&2
  status=1
}

# shellcheck disable=SC2317 # Called by name.
count_cases() {
  awk '
    /^\[  DEVICE  \] / { device = substr($0, 14) }
    after_skip && !reason { reason = $0 }
    { after_skip = /: Skipped$/ }
    /^\[ *(OK|FAILED|SKIPPED) *\] .* \([0-9]+ ms\)$/ { ++cases[$2] }
    END {
      result = sprintf("%d passed, %d failed, %d skipped", cases["OK"], cases["FAILED"], cases["SKIPPED"])
      if (!cases["OK"] && !cases["FAILED"] && reason) result = "skipped: " substr(reason, 1, 90)
      printf "%s\t%s\n", device ? device : "-", result
    }'
}

# shellcheck disable=SC2317 # Called by name.
list_figures() {
  awk 'NR > 1 && /^[^ ]/ { heading = $0 } /^  / { $1 = $1; printf "%s\t%.140s\n", heading, $0 }'
}

# cases NAME MOST_SECONDS PROGRAM FILTER
cases() { step "$1" "$2" count_cases "$HETD_BUNDLE/tests/bin/$3" --gtest_filter="$4"; }

# Cases run one at a time, since some of them fill the device's memory.
test_target() {
  cases "conformance $1" 150 conformance_test "*/$1"
  if [[ ${2-} == e2e ]]; then cases "end-to-end $1" 150 e2e_test "On/*/$1"; fi
}

bench() { step "benchmark $1" "$2" list_figures "${@:3}"; }
bench_program=$HETD_BUNDLE/bin/hetd-bench

# What matters most comes first, in case the time runs out.
if $doubles; then
  test_target cuda_double e2e
  bench "gpu on the double" 60 \
    env LD_LIBRARY_PATH="$HETD_BUNDLE/tests/doubles/cuda:$HETD_BUNDLE/tests/doubles:$libraries" \
    "$bench_program" gpu --gpu-elements 200000 --gpu-order 300 --lattice-edge 16 \
    --grid-edge 10 --rounds 1
  test_target hip_double_in_place
  test_target level_zero_double e2e
else
  test_target cuda e2e
  bench gpu 180 "$bench_program" gpu
  bench modes 90 "$bench_program" modes
  for backend in hip level_zero opencl; do test_target "$backend" e2e; done
  for backend in cuda hip level_zero; do test_target "${backend}_in_place"; done
  cases toolchains 60 toolchain_test '*'
  if command -v c++ >/dev/null; then
    test_target cpu e2e
    bench cpu 90 "$bench_program" lu loops cached --no-starpu --sizes 4000 --loop-sizes 32000000 \
      --rounds 5
  else
    row "the CPU's steps" - "skipped: users' kernels need a compiler named c++" 0
  fi
fi

if [[ ! -s $work/table ]]; then
  echo "run: no step matches '$pattern'" >&2
  exit 2
fi
{ printf 'Step\tDevice\tResult\tSeconds\n' && cat "$work/table"; } | awk -F '\t' '
  { rows[NR] = $0; for (i = 1; i <= NF; ++i) if (length($i) > width[i]) width[i] = length($i) }
  END {
    format = "%-" width[1] "s  %-" width[2] "s  %7s  %s\n"
    for (r = 1; r <= NR; ++r) { split(rows[r], cell); printf format, cell[1], cell[2], cell[4], cell[3] }
  }'
exit "$status"
