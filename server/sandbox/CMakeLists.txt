hetd_library(hetd_sandbox
  PUBLIC hetd_base
  PRIVATE PkgConfig::seccomp)
