hetd_library(hetd_cpu
  SOURCES backend.cc blas.cc cpu_device.cc topology.cc
  PUBLIC hetd_backend
  PRIVATE PkgConfig::hwloc)
