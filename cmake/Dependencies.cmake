# Libraries that hetd links. Drivers and BLAS are absent: executors open those at run time.

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf REQUIRED) # Debian 12 ships no package configuration for it.
endif()
find_package(gRPC CONFIG REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(tomlplusplus CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

if(HETD_LIBRARIES)
  find_package(LibArchive REQUIRED)
  find_package(PNG REQUIRED)
  find_package(Freetype REQUIRED)
  find_file(HETD_TYPEFACE NAMES DejaVuSans.ttf DejaVuSansMono.ttf REQUIRED
    DOC "The TrueType font that figures are lettered in"
    PATH_SUFFIXES fonts share/fonts/truetype/dejavu share/fonts/truetype share/fonts/dejavu
                  share/fonts/dejavu-sans-fonts share/fonts/TTF)
  find_package(ZLIB REQUIRED)
  pkg_check_modules(muparser REQUIRED IMPORTED_TARGET muparser)
endif()

if(HETD_SERVER)
  find_package(SQLite3 3.35 REQUIRED)
  find_package(hwy CONFIG REQUIRED)
  find_package(CLI11 CONFIG REQUIRED)
  find_package(spdlog CONFIG REQUIRED)
  find_package(prometheus-cpp CONFIG REQUIRED)
  pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc)
  pkg_check_modules(microhttpd REQUIRED IMPORTED_TARGET libmicrohttpd)
  pkg_check_modules(seccomp REQUIRED IMPORTED_TARGET libseccomp)
endif()
