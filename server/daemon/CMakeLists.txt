hetd_library(hetd_daemon
  SOURCES accounts.cc arbiter.cc arbiter_shares.cc attempt.cc child.cc config.cc connections.cc
          core_map.cc descriptor_desk.cc device_guard.cc executor_process.cc front_door.cc
          gpu_watch.cc grpc_server.cc job.cc job_account.cc job_memory.cc job_watch.cc launcher.cc
          ledger.cc leftovers.cc listener.cc log.cc metrics.cc monitor.cc name_table.cc node.cc
          node_status.cc output_relay.cc page_supplier.cc probe.cc process_one.cc publisher.cc
          quotas.cc runner.cc seat.cc server.cc service.cc shared_memory.cc spares.cc
          store_service.cc stored_outputs.cc tcp_listener.cc transfer_service.cc windows.cc
  PUBLIC hetd_admin hetd_chunks hetd_limits hetd_link hetd_scheduler hetd_store absl::cleanup
         absl::flat_hash_map absl::function_ref absl::time
  PRIVATE hetd_remote_services hetd_server_messages hetd_service gRPC::grpc++_reflection
          CLI11::CLI11 PkgConfig::microhttpd prometheus-cpp::core spdlog::spdlog
          tomlplusplus::tomlplusplus)
set_source_files_properties(config.cc PROPERTIES COMPILE_DEFINITIONS HETD_VERSION="${PROJECT_VERSION}")

add_executable(hetd main.cc)
target_link_libraries(hetd PRIVATE hetd_daemon absl::synchronization)
add_dependencies(hetd hetd-confine hetd-executor)
install(TARGETS hetd)
