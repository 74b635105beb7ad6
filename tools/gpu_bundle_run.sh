#!/usr/bin/env bash
# The GPU bundle's one script. `run --help` says what it does.
set -uo pipefail

usage() {
  cat <<'END'
Usage: run [OPTION...] [STEP_PATTERN]

Tests and times hetd on this machine's GPUs and on 1, 2, 4 and up to all of its cores. It prints each
result as it comes, and last the steps that went wrong and the targets that were missed. Each step
has a time limit. It exits with 1 if a step fails or is cut short, or if a GPU is present and its back
end does not work. A missed target is only shown.

  --logs FOLDER   Keep each step's output there, and all the results in results.txt.
  --seconds N     The time for all steps together (default: no limit but each step's own).
  --expect LIST   The back ends that must work, such as cuda,hip or cpu (default: by the GPUs on the
                  PCI bus).
  --peer LIBRARY  One more threaded BLAS and LAPACK to race, beside the bundle's OpenBLAS.
  --doubles       Rehearse on small sizes, with the doubles of the GPU drivers.
  STEP_PATTERN    Run only the steps whose names match this extended regular expression. The first
                  step, devices, always runs.
END
}

logs='' budget=999999 pattern='' doubles=false options=()
while (($# > 0)); do
  case $1 in
    --logs) logs=${2:?--logs needs a folder} && shift ;;
    --seconds) budget=${2:?--seconds needs a number} && shift ;;
    --expect | --peer) options+=("$1=${2:?$1 needs a value}") && shift ;;
    --doubles) doubles=true ;;
    -h | --help) usage && exit ;;
    -*) usage >&2 && exit 2 ;;
    *) pattern=$1 ;;
  esac
  shift
done
if [[ ! $budget =~ ^[1-9][0-9]*$ ]]; then usage >&2 && exit 2; fi

work=$(mktemp -d) || exit
running=''
trap '[[ -z $running ]] || kill "$running" 2>/dev/null; rm -rf "$work"' EXIT
export HETD_BUNDLE=$work/programs TMPDIR=$work/t
logs=${logs:-$work/logs}
mkdir -p "$HETD_BUNDLE" "$TMPDIR" "$logs" || exit
tar -xJf "$(dirname "${BASH_SOURCE[0]}")/programs.tar.xz" --no-same-owner -C "$HETD_BUNDLE" || exit
libraries=$HETD_BUNDLE/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
results=$logs/results.txt
: >"$results" || exit

# A container often has NVIDIA's OpenCL driver without the file that announces it.
if [[ -e /dev/nvidiactl && -z ${OCL_ICD_VENDORS-} ]]; then
  export OCL_ICD_VENDORS=libnvidia-opencl.so.1
fi

say() { printf '%s\n' "$*" | tee -a "$results"; }

steps=0 faults=()
fault() {
  say "  $2"
  faults+=("$1: $2")
}

# step NAME MOST_SECONDS REPORTER COMMAND...
# The reporter reads the command's output as it comes, and says what matters of it.
step() {
  local name=$1 limit=$2 report=$3 log=$logs/${1// /-}.log code
  shift 3
  [[ $name == devices || $name =~ $pattern ]] || return 0
  if [[ $name =~ $pattern ]]; then ((++steps)); fi
  say "[$SECONDS s] $name"
  limit=$((limit < budget - SECONDS ? limit : budget - SECONDS))
  if ((limit <= 0)); then
    fault "$name" "NOT RUN: no time was left"
    return
  fi
  # Through a file, since a process that is stuck in a driver would keep a pipe open.
  : >"$log"
  timeout --kill-after=5 "$limit" env LD_LIBRARY_PATH="$libraries" "$@" >>"$log" 2>&1 &
  running=$!
  tail --lines=+1 --follow --sleep-interval=0.2 --pid="$running" "$log" | "$report" &
  wait "$running" 2>/dev/null
  code=$?
  running=''
  wait
  if ((code == 0)); then return; fi
  if ((code == 124)); then
    fault "$name" "CUT SHORT after $limit s"
  else
    fault "$name" "FAILED with status $code"
  fi
  if [[ $report == count_cases ]]; then
    { grep -A 8 ': Failure$' "$log" | head -n 40; tail -n 12 "$log"; } >&2
  fi
}

# shellcheck disable=SC2317 # Called by name.
count_cases() {
  say "$(awk '
    /^\[  DEVICE  \] / { device = " on " substr($0, 14) }
    after_skip && !reason { reason = $0 }
    { after_skip = /: Skipped$/ }
    /^\[ *(OK|FAILED|SKIPPED) *\] .* \([0-9]+ ms\)$/ { ++cases[$2] }
    END {
      result = sprintf("%d passed, %d failed, %d skipped", cases["OK"], cases["FAILED"], cases["SKIPPED"])
      if (!cases["OK"] && !cases["FAILED"] && reason) result = "skipped: " substr(reason, 1, 90)
      print "  " result device
    }')"
}

# shellcheck disable=SC2317 # Called by name.
list_figures() {
  local line
  while IFS= read -r line; do
    # Each benchmark opens with the processor's name.
    if [[ -n $line && ! $line =~ ,\ [0-9]+\ cores$ ]]; then say "  $line"; fi
  done
}

# cases NAME MOST_SECONDS PROGRAM FILTER
cases() { step "$1" "$2" count_cases "$HETD_BUNDLE/tests/bin/$3" --gtest_filter="$4"; }

# Cases run one at a time, since some of them fill the device's memory. The bundle has only two of the
# public matrices, which a step of their own solves.
test_target() {
  cases "conformance $1" 600 conformance_test "*/$1"
  if [[ ${2-} == e2e ]]; then cases "end-to-end $1" 600 e2e_test "On/*/$1"; fi
}

# bench NAME MOST_SECONDS ARGUMENT...
benchmark=("$HETD_BUNDLE/bin/hetd-bench")
bench() { step "$1" "$2" list_figures "${benchmark[@]}" "${@:3}" "${options[@]}"; }

if ! counts=$(LD_LIBRARY_PATH=$libraries "${benchmark[@]}" --list-cores | sort -rn); then
  echo "run: the bundle's programs do not start on this machine" >&2
  exit 1
fi
all_cores=${counts%%$'\n'*}

time_cores() {
  for part in lu cholesky tasks lattices cg; do
    bench "cores $1 $part" 600 scaling --cores "$1" --parts "$part"
  done
}

cuda=cuda others=(hip level_zero opencl)
if $doubles; then
  cuda=cuda_double others=(level_zero_double)
  contexts=$HETD_BUNDLE/tests/doubles/contexts
  : >"$contexts"
  benchmark=(env HETD_GPU_DOUBLE_CONTEXTS="$contexts"
    LD_LIBRARY_PATH="$HETD_BUNDLE/tests/doubles/cuda:$HETD_BUNDLE/tests/doubles:$libraries"
    "${benchmark[@]}")
  options+=(--expect=cuda --gpu-elements=200000 --gpu-order=300 --lattice-edge=16 --grid-edge=10
    --scale=0.15 --rounds=1)
fi

# What matters most comes first, in case the time runs out.
bench devices 600 devices
bench matrices 600 matrices
test_target "$cuda" e2e
if $doubles || grep -q '^  cuda[0-9]' "$logs/devices.log"; then
  for part in auto lu cholesky lattices cg vectors transfers prisms mixed; do
    bench "gpu $part" 600 gpu --parts "$part"
  done
fi
time_cores "$all_cores"
for backend in "${others[@]}"; do test_target "$backend" e2e; done
for count in $counts; do
  if ((count < all_cores)); then time_cores "$count"; fi
done
if $doubles; then
  test_target hip_double_in_place
else
  bench modes 300 modes
  for backend in cuda hip level_zero; do test_target "${backend}_in_place"; done
  cases toolchains 300 toolchain_test '*'
  if command -v c++ >/dev/null; then
    test_target cpu e2e
    bench "users' loops" 300 loops cached --loop-sizes 32000000 --rounds 5
  else
    say "The CPU's tests and users' loops are skipped: they need a compiler named c++."
  fi
fi

if ((steps == 0)); then
  echo "run: no step matches '$pattern'" >&2
  exit 2
fi
missed=$(awk '/^\[/ { step = $0; sub(/^[^]]*\] /, "", step) }
  /: MISSED$/ { $1 = $1; print "  " step ": " $0 }' "$results")
say ""
if $doubles; then say "A rehearsal, on small sizes and on doubles of the drivers: no figure is from a GPU."; fi
say "$(grep -c ': met$' "$results") targets met, $(grep -c ': MISSED$' "$results") missed"
if [[ -n $missed ]]; then say "$missed"; fi
say "${#faults[@]} steps went wrong, in $SECONDS s"
for line in "${faults[@]}"; do say "  $line"; done
((${#faults[@]} == 0))
