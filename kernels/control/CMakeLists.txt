hetd_library(hetd_control PRIVATE hetd_dense_cpu hetd_fem)
hetd_implement(hetd_control control)
