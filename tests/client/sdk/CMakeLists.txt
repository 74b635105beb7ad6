hetd_test(sdk_test
  SOURCES buffer_test.cc dense_test.cc graph_test.cc lane_test.cc lifetime_test.cc loop_test.cc
          names_test.cc repeat_test.cc sharing_test.cc
  LIBRARIES hetd_chunks hetd_gpu_double_setup hetd_proto hetd_sdk hetd_test_daemon hetd_test_reference
  TOGETHER BufferTest.* GraphTest.* LoopTest.* RepeatTest.* SolveTest.*
    On/DevicesTest.*:MixedTest.*:SpreadLoopTest.*
  NEEDS het hetd)

# gRPC must be able to do everything alone.
add_test(NAME sdk_test.without_lane COMMAND sdk_test --gtest_filter=-LaneTest.*)
set_tests_properties(sdk_test.without_lane PROPERTIES
  ENVIRONMENT HETD_LANE=0 TIMEOUT 900 LABELS sdk_test COST 90)
