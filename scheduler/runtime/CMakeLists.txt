hetd_library(hetd_runtime PUBLIC hetd_workers)
