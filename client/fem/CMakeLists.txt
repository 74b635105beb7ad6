hetd_installed_library(hetd_fem_models AS fem USES hetd_linear
  PRIVATE hetd_fem_base PkgConfig::muparser tomlplusplus::tomlplusplus)
