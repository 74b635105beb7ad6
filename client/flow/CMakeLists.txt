hetd_installed_library(hetd_flow AS flow USES hetd_formats
  PUBLIC absl::flat_hash_map
  PRIVATE absl::flat_hash_set PkgConfig::xxhash tomlplusplus::tomlplusplus)
