hetd_installed_library(hetd_linear AS linear USES hetd_formats)
