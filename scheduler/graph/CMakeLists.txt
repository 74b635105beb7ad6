hetd_library(hetd_graph PUBLIC hetd_placement)
