hetd_library(hetd_formats
  PUBLIC hetd_base absl::function_ref
  PRIVATE absl::cleanup absl::flat_hash_map absl::flat_hash_set LibArchive::LibArchive PNG::PNG
          ZLIB::ZLIB)
