# With HETD_FUZZ each target is a libFuzzer program. Otherwise it replays its seeds as a test.

hetd_library(hetd_fuzz_support SOURCES check_reader.cc PUBLIC hetd_formats)
if(HETD_FUZZ)
  target_link_options(hetd_fuzz_support INTERFACE -fsanitize=fuzzer)
else()
  target_sources(hetd_fuzz_support PRIVATE replay.cc)
endif()

foreach(format executor gmsh matrix_market npy request stl store transfer)
  add_executable(${format}_fuzz ${format}_fuzz.cc)
  set_target_properties(${format}_fuzz PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  target_link_libraries(${format}_fuzz PRIVATE hetd_fuzz_support)
  if(NOT HETD_FUZZ)
    add_test(NAME ${format}_fuzz COMMAND ${format}_fuzz ${CMAKE_CURRENT_SOURCE_DIR}/seeds/${format})
    set_tests_properties(${format}_fuzz PROPERTIES TIMEOUT 600 LABELS fuzz)
  endif()
endforeach()
target_link_libraries(executor_fuzz PRIVATE hetd_daemon spdlog::spdlog)
target_link_libraries(request_fuzz PRIVATE hetd_daemon hetd_executor)
target_link_libraries(stl_fuzz PRIVATE hetd_flow)
target_link_libraries(store_fuzz PRIVATE hetd_store)
target_link_libraries(transfer_fuzz PRIVATE hetd_daemon)
