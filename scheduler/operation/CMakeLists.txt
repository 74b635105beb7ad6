hetd_library(hetd_operation PUBLIC hetd_memory)
