add_subdirectory(integration)

hetd_library(hetd_fem
  PUBLIC hetd_fem_integration hetd_prepared hetd_sparse
  PRIVATE absl::flat_hash_map)
hetd_implement(hetd_fem fem)
