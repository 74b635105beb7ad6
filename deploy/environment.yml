# All that hetd needs to build and run, without root. docs/installing.md has the commands.
name: hetd
channels:
  - conda-forge
dependencies:
  - clblast
  - cli11
  - cmake
  - cxx-compiler
  - font-ttf-dejavu-sans-mono
  - fortran-compiler
  - freetype
  - libabseil
  - libgrpc
  - libhwloc
  - libhwy
  - libmicrohttpd
  - libopenblas
  - libarchive
  - libpng
  - libprotobuf
  - libseccomp
  - libsqlite
  - libxml2-devel
  - muparser
  - ninja
  - nlohmann_json
  - opencl-headers
  - openssl
  - pkg-config
  - prometheus-cpp
  - python>=3.11
  - spdlog
  - tomlplusplus
  - xxhash
  - zlib
