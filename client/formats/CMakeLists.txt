hetd_installed_library(hetd_formats AS formats
  PUBLIC hetd_fem_base
  PRIVATE absl::cleanup absl::flat_hash_map absl::flat_hash_set LibArchive::LibArchive
          nlohmann_json::nlohmann_json Freetype::Freetype PNG::PNG ZLIB::ZLIB
          tomlplusplus::tomlplusplus)
set_property(SOURCE lettering.cc PROPERTY COMPILE_DEFINITIONS HETD_TYPEFACE="${HETD_TYPEFACE}")
install(FILES ../include/hetd/control.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/hetd)
