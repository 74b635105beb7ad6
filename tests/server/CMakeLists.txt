add_subdirectory(sandbox)

hetd_test(daemon_test
  SOURCES arbiter_test.cc chunks_test.cc daemon_parts_test.cc limits_test.cc store_test.cc
  LIBRARIES hetd_daemon_node hetd_runtime)

hetd_test(executor_test
  SOURCES devices_test.cc crash_handler_test.cc model_store_test.cc simulator_test.cc
  LIBRARIES hetd_executor hetd_node_file hetd_test_runtime)

hetd_test(wakeups_test SOURCES interleavings.cc wakeups_test.cc LIBRARIES hetd_lane)

hetd_test(protocol_test
  SOURCES protocol_test.cc
  LIBRARIES hetd_proto hetd_service hetd_test_daemon gRPC::grpc++
  NEEDS hetd)
