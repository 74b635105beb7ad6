hetd_library(hetd_daemon
  SOURCES arbiter.cc config.cc descriptor_desk.cc executor_process.cc job.cc job_memory.cc ledger.cc
          listener.cc memory_budget.cc node.cc output_relay.cc probe.cc server.cc service.cc
          shared_memory.cc
  PUBLIC hetd_link absl::cleanup absl::flat_hash_map absl::function_ref absl::time
  PRIVATE hetd_scheduler hetd_service gRPC::grpc++_reflection CLI11::CLI11 spdlog::spdlog
          tomlplusplus::tomlplusplus)
set_source_files_properties(config.cc PROPERTIES COMPILE_DEFINITIONS HETD_VERSION="${PROJECT_VERSION}")

add_executable(hetd main.cc)
target_link_libraries(hetd PRIVATE hetd_daemon)
add_dependencies(hetd hetd-executor)
install(TARGETS hetd)
