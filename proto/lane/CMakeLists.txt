hetd_library(hetd_lane PUBLIC hetd_base)
