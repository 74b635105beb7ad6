hetd_library(hetd_executor
  SOURCES buffer_table.cc devices.cc executor.cc gpu_users.cc crash_handler.cc model_store.cc
          module_table.cc outbox.cc program.cc run_table.cc step_reader.cc user_code_tracker.cc
          lease_holder.cc view_table.cc watchdog.cc buffer_pool.cc kept_graphs.cc lane_outbox.cc
          lane_reader.cc lane_server.cc settlement.cc shortcut_runner.cc
  PUBLIC hetd_kernels hetd_link hetd_memory_mode hetd_probe hetd_server_messages hetd_user_kernels
  PRIVATE hetd_gpu)

add_executable(hetd-executor main.cc)
target_link_libraries(hetd-executor PRIVATE hetd_executor hetd_sandbox)
install(TARGETS hetd-executor)
