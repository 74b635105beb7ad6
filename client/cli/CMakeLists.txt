# What needs no daemon, apart for its unit tests.
hetd_library(hetd_cli_numerics SOURCES generator.cc residual.cc PUBLIC hetd_formats)

add_executable(het
  case_file.cc
  command_line.cc
  devices_command.cc
  direct_solve.cc
  doctor_command.cc
  exec_command.cc
  fem_command.cc
  fem_problem.cc
  fetching.cc
  flow_checkpoints.cc
  flow_options.cc
  flow_report.cc
  flow_run.cc
  graph_buffers.cc
  graph_file.cc
  graph_steps.cc
  inventory.cc
  iteration.cc
  job_commands.cc
  json.cc
  kernel_argument.cc
  kernel_command.cc
  lbm_command.cc
  linear_system.cc
  main.cc
  mesh_groups.cc
  name_commands.cc
  option.cc
  outputs.cc
  progress_bar.cc
  report.cc
  run_command.cc
  scheduling.cc
  self_test.cc
  simulate_command.cc
  solve_command.cc
  sparse_solve.cc
  staging.cc
  status_report.cc
  stored_commands.cc
  supervisor.cc
  tile_notation.cc
  top_command.cc
  tune_command.cc)
target_link_libraries(het PRIVATE
  hetd_cli_numerics hetd_flow hetd_graph_file hetd_proto hetd_remote_messages hetd_sdk CLI11::CLI11
  absl::cleanup absl::synchronization nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)
set_source_files_properties(main.cc PROPERTIES
  COMPILE_DEFINITIONS "HETD_VERSION=\"${PROJECT_VERSION}\"")
set_source_files_properties(exec_command.cc PROPERTIES
  COMPILE_DEFINITIONS HETD_BIN_TO_LIB="${HETD_BIN_TO_LIB}")
install(TARGETS het)
