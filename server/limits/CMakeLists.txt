hetd_library(hetd_limits
  PUBLIC hetd_base)
