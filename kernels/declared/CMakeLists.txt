hetd_library(hetd_declared PUBLIC hetd_placement PRIVATE hetd_cpu)
