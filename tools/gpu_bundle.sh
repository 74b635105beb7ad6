#!/usr/bin/env bash
# Usage, from the checkout's root: tools/gpu_bundle.sh BUILD_FOLDER BUNDLE_FOLDER
# Packs the programs, tests and benchmarks with their libraries, for a machine with nothing of ours.
set -euo pipefail

readonly build=$1 bundle=$2 limit_mib=64
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

# The tests find these where a build has them.
(
  cd "$build"
  cp -a --parents bin/{het,hetd,hetd-bench,hetd-executor,hetd-simulate} tests/bench/libhetd_any_maker.so \
    tests/bin/{conformance_test,e2e_test,toolchain_test,libhetd_user_library.so} \
    tests/doubles/*.so tests/doubles/{cuda,hip} "$stage"
)
mapfile -t ours < <(find "$stage" -type f)

# What is opened at run time is on no program's list. Drivers and toolkits are the machine's own.
opened=()
for soname in libopenblas.so.0 libOpenCL.so.1 libclblast.so.1 libze_loader.so.1 \
  libze_validation_layer.so.1; do
  opened+=("$(realpath -s "$(c++ -print-file-name="$soname")")")
done

# A newer system's C and C++ runtimes serve our programs, and ours might not serve its drivers.
mkdir "$stage/lib"
{ printf '%s\n' "${opened[@]}" && ldd "${ours[@]}" "${opened[@]}" | awk '$2 == "=>" { print $3 }'; } |
  grep -Ev "^$PWD/|/lib(c|m|dl|rt|pthread|resolv|stdc\+\+|gcc_s)\.so" | awk -F / '!seen[$NF]++' |
  xargs -d '\n' cp -Ln -t "$stage/lib"
strip --strip-debug "${ours[@]}"

# The public matrices are no part of the project, and lie beside the checkout.
mkdir -p "$stage/shared/data/matrices"
for matrix in bcsstk13 young1c; do
  if ! install -m 644 "../shared/data/matrices/$matrix.mtx" "$stage/shared/data/matrices"; then
    echo "gpu-bundle: the bundle will solve no public matrix" >&2
    rm -r "$stage/shared"
    break
  fi
done

rm -rf "$bundle"
mkdir -p "$bundle"
tar -c -C "$stage" . | xz -3 --threads=0 >"$bundle/programs.tar.xz"
install tools/gpu_bundle_run.sh "$bundle/run"

mib=$(du -sm --apparent-size "$bundle" | cut -f 1)
echo "$bundle takes $mib MiB. Copy it anywhere, and run $bundle/run"
if ((mib >= limit_mib)); then
  echo "gpu-bundle: it must stay under $limit_mib MiB" >&2
  exit 1
fi
