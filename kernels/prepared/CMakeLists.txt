hetd_library(hetd_prepared PUBLIC hetd_placement PRIVATE hetd_cpu)
