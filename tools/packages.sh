# shellcheck shell=bash
# The packages that ./dev needs, by purpose, and their installation.

declare -rA packages_for=(
  [build]="g++ gfortran cmake ninja-build pkg-config ccache mold
    libgrpc++-dev libgrpc-dev libprotobuf-dev protobuf-compiler protobuf-compiler-grpc libabsl-dev
    libhwloc-dev libhwy-dev opencl-c-headers libclblast-dev libseccomp-dev libssl-dev
    libcli11-dev libtomlplusplus-dev libspdlog-dev nlohmann-json3-dev libgtest-dev libgmock-dev
    libze-dev libarchive-dev libpng-dev zlib1g-dev prometheus-cpp-dev libmicrohttpd-dev
    libsqlite3-dev libxxhash-dev pybind11-dev python3-dev libmpich-dev libfreetype-dev
    fonts-dejavu-core libmuparser-dev"
  [run]="libopenblas0-pthread ocl-icd-libopencl1 pocl-opencl-icd"
  [test]="python3-numpy python3-pil python3-scipy libamdhip64-dev intel-opencl-icd spirv-tools
    oclgrind libblas-test liblapack-test libblas64-test liblapack64-test iproute2 mpich openssl
    python3-distributed snakemake python3-venv gmsh"
  [package]="dpkg-dev file"
  [bundle]="xz-utils"
  [wheel]="libclblast1 python3-venv"
  [bare-root]="mmdebstrap"
  [bench]="libeigen3-dev libhypre-dev libstarpu-dev python3-numpy python3-venv"
  [format]="git clang-format-19"
  [lint]="clang-tidy-22 clang-tools-22 shellcheck python3-venv libstarpu-dev"
  [vm]="qemu-system-x86 qemu-utils mmdebstrap e2fsprogs git python3"
  [fuzz]="clang-19 libclang-rt-19-dev"
)

# need_packages PURPOSE...
need_packages() {
  local purpose package wanted=() missing=() installed sudo=()
  for purpose in "$@"; do
    for package in ${packages_for[$purpose]}; do wanted+=("$package"); done
  done
  if ! command -v apt-get >/dev/null; then
    echo "dev: this system has no apt; it needs its own equivalents of: ${wanted[*]}" >&2
    return
  fi

  # dpkg-query fails for a package that it has never seen, and still lists the others.
  installed=$(dpkg-query -W -f '<${Package} ${db:Status-Status}>' "${wanted[@]}" 2>/dev/null) || :
  for package in "${wanted[@]}"; do
    if [[ $installed != *"<$package installed>"* ]]; then missing+=("$package"); fi
  done
  if ((${#missing[@]} == 0)); then return; fi

  echo "dev: installing with apt-get: ${missing[*]}" >&2
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "dev: that needs root, and there is no sudo; ask an administrator to install them" >&2
      return 1
    fi
    sudo=(sudo)
  fi
  # One unreachable repository need not stop the installation.
  "${sudo[@]}" apt-get update -qq >&2 || :
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
    -o DPkg::Lock::Timeout=300 "${missing[@]}" >&2 || return
  # So that CMake runs again, and finds the optional ones.
  rm -f build*/dev-arguments
}

# Debian 12 has no ruff, and its mypy is too old for NumPy's types, so wheels go in the user's cache.
readonly python_tools=${XDG_CACHE_HOME:-$HOME/.cache}/hetd/python-tools
readonly python_wheels=(ruff==0.13.3 mypy==1.18.2 numpy==2.2.6 pillow==11.3.0)

# Debian 12 has only NumPy 1, and the Python package is tested under both.
readonly numpy_2=${python_tools%/*}/numpy-2

# For ./dev wheel. Debian 12 has no auditwheel, and its patchelf is too old for that.
readonly wheel_tools=${python_tools%/*}/wheel-tools
need_wheel_tools() {
  need_wheels "$wheel_tools" auditwheel==6.8.2 patchelf==0.19.3.0 pybind11==3.1.0
}

# need_wheels FOLDER WHEEL...
need_wheels() {
  local folder=$1
  shift
  if [[ -f $folder/wheels && $(<"$folder/wheels") == "$*" ]]; then return; fi
  echo "dev: installing with pip, in $folder: $*" >&2
  /usr/bin/python3 -m venv "$folder" || return
  "$folder/bin/pip" install --quiet "$@" >&2 || return
  echo "$*" >"$folder/wheels"
}

need_python_tools() { need_wheels "$python_tools" "${python_wheels[@]}"; }
need_numpy_2() {
  need_wheels "$numpy_2" numpy==2.4.6 scipy==1.17.1 scikit-learn==1.9.1 pytest==9.2.0 \
    hypothesis==6.179.0 scikit-fem==12.0.2
}

# The drop-in library is also tested under these, which name their routines in other ways.
readonly numpy_1=${python_tools%/*}/numpy-1 conda_numpy=${python_tools%/*}/conda-numpy

need_other_numpys() {
  need_wheels "$numpy_1" numpy==1.26.4 scipy==1.11.4 scikit-learn==1.3.2
  if [[ -e $conda_numpy/bin/pytest ]]; then return; fi
  echo "dev: installing NumPy with micromamba, in $conda_numpy" >&2
  micromamba create --quiet --yes --prefix "$conda_numpy" -c conda-forge \
    numpy scipy scipy-tests scikit-learn pytest hypothesis >&2 ||
    echo "dev: conda-forge's NumPy is left out of the tests" >&2
}

# Puts conda-forge's OpenBLAS and MKL, and pip's peers, in the user's cache. Prints the
# options that name them to hetd-bench, a line each.
need_peers() {
  local peer package folder=${python_tools%/*}/lbmpy
  # Without py-cpuinfo, pystencils finds no vector instructions.
  if need_wheels "$folder" lbmpy==2.0 pystencils==2.0 py-cpuinfo==9.0.0 numpy==2.4.6 sympy==1.14.0; then
    echo "--lbmpy=$folder/bin/python"
  else
    echo "dev: lbmpy is left out of the peers" >&2
  fi
  if need_numpy_2; then
    echo "--numpy=$numpy_2/bin/python"
  else
    echo "dev: pip's NumPy is left out of the peers" >&2
  fi
  folder=${python_tools%/*}/skfem
  if need_wheels "$folder" scikit-fem==12.0.2 pyamg==5.4.1 meshio==5.3.5 numpy==2.4.6 scipy==1.17.1; then
    echo "--skfem=$folder/bin/python"
  else
    echo "dev: scikit-fem is left out of the peers" >&2
  fi
  for peer in libopenblas:libopenblas.so.0 mkl:libmkl_rt.so; do
    package=${peer%:*}
    folder=${XDG_CACHE_HOME:-$HOME/.cache}/hetd/conda-$package
    if [[ ! -e $folder/lib/${peer#*:} ]]; then
      echo "dev: installing $package with micromamba, in $folder" >&2
      if ! micromamba create --quiet --yes --prefix "$folder" -c conda-forge "$package" >&2; then
        echo "dev: $package is left out of the peers" >&2
        continue
      fi
    fi
    echo "--peer=$folder/lib/${peer#*:}"
  done
}
