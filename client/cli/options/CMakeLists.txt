hetd_library(hetd_cli_options PUBLIC hetd_formats PRIVATE CLI11::CLI11)
