hetd_library(hetd_sandbox
  SOURCES baseline.cc landlock.cc sandbox.cc seccomp.cc
  PUBLIC hetd_base
  PRIVATE PkgConfig::seccomp)
