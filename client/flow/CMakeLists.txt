hetd_library(hetd_flow
  PUBLIC hetd_formats hetd_sdk absl::flat_hash_map
  PRIVATE absl::flat_hash_set PkgConfig::xxhash)
