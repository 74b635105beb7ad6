hetd_library(hetd_cli_commands
  PUBLIC hetd_cli_options hetd_cli_output
  PRIVATE hetd_blas_launch hetd_proto hetd_remote_messages)
set_source_files_properties(exec.cc PROPERTIES
  COMPILE_DEFINITIONS HETD_BIN_TO_LIB="${HETD_BIN_TO_LIB}")
