hetd_library(hetd_fem_base PUBLIC hetd_base absl::function_ref)
