hetd_library(hetd_scheduler
  SOURCES tile.cc
  PUBLIC hetd_base absl::btree absl::flat_hash_map absl::flat_hash_set absl::inlined_vector)
