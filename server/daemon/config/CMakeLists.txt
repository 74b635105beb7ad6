hetd_library(hetd_daemon_config
  PUBLIC hetd_admin hetd_daemon_system
  PRIVATE hetd_backend_registry CLI11::CLI11 tomlplusplus::tomlplusplus)
target_compile_definitions(hetd_daemon_config PRIVATE HETD_VERSION="${PROJECT_VERSION}")
