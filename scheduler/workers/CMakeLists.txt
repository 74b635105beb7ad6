hetd_library(hetd_workers PUBLIC hetd_graph)
