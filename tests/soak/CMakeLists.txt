add_library(hetd_mistakes MODULE mistaken_tasks.cc)
target_link_libraries(hetd_mistakes PRIVATE hetd::task_function Threads::Threads)
# A sanitizer's allocator would hide what the tasks take.
target_compile_options(hetd_mistakes PRIVATE -fno-sanitize=all)
set_target_properties(hetd_mistakes PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

add_executable(hetd-soak client.cc latency.cc main.cc mistakes.cc site.cc soak.cc)
target_link_libraries(hetd-soak PRIVATE hetd_proto hetd_remote_messages hetd_sdk hetd_test_daemon
                      hetd_test_reference CLI11::CLI11 nlohmann_json::nlohmann_json)
add_dependencies(hetd-soak het hetd hetd-admin hetd_mistakes)
