hetd_library(hetd_trace PUBLIC hetd_device)
