hetd_library(hetd_daemon_system
  PUBLIC hetd_limits hetd_link hetd_memory absl::cleanup absl::time PRIVATE spdlog::spdlog)
