hetd_library(hetd_device
  PUBLIC hetd_base absl::btree absl::fixed_array absl::flat_hash_map absl::flat_hash_set
         absl::function_ref absl::inlined_vector absl::node_hash_map)
