hetd_library(hetd_reports
  PUBLIC hetd_diagnostics hetd_fem_models hetd_flow hetd_graphs hetd_linear
  PRIVATE nlohmann_json::nlohmann_json)
