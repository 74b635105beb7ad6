hetd_library(hetd_memory PUBLIC hetd_trace)
