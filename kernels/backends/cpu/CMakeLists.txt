hetd_library(hetd_cpu
  PUBLIC hetd_backend
  PRIVATE PkgConfig::hwloc hwy::hwy)
