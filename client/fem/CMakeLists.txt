hetd_installed_library(hetd_fem_models AS fem USES hetd_linear)
