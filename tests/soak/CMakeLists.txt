add_executable(hetd-soak client.cc main.cc soak.cc)
target_link_libraries(hetd-soak PRIVATE hetd_sdk hetd_test_daemon hetd_test_reference CLI11::CLI11)
add_dependencies(hetd-soak hetd)
