hetd_library(hetd_daemon
  SOURCES accounts.cc arbiter.cc arbiter_shares.cc config.cc connections.cc descriptor_desk.cc
          device_guard.cc executor_process.cc gpu_watch.cc job.cc job_memory.cc ledger.cc listener.cc log.cc
          memory_budget.cc metrics.cc name_table.cc node.cc node_status.cc output_relay.cc probe.cc
          publisher.cc quotas.cc seat.cc server.cc service.cc shared_memory.cc spares.cc system.cc
  PUBLIC hetd_link hetd_scheduler absl::cleanup absl::flat_hash_map absl::function_ref absl::time
  PRIVATE hetd_service gRPC::grpc++_reflection CLI11::CLI11 prometheus-cpp::pull spdlog::spdlog
          tomlplusplus::tomlplusplus)
set_source_files_properties(config.cc PROPERTIES COMPILE_DEFINITIONS HETD_VERSION="${PROJECT_VERSION}")

add_executable(hetd main.cc)
target_link_libraries(hetd PRIVATE hetd_daemon)
add_dependencies(hetd hetd-executor)
install(TARGETS hetd)
