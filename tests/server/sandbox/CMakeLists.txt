hetd_test(sandbox_test
  SOURCES allowances_test.cc denials_test.cc
  LIBRARIES hetd_sandbox PkgConfig::hwloc)
