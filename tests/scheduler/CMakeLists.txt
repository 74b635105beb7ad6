hetd_library(hetd_test_runtime SOURCES fake_device.cc rig.cc PUBLIC hetd_runtime)
if(HETD_SANITIZE STREQUAL thread)
  target_sources(hetd_test_runtime INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/status_count.cc)
endif()

hetd_test(scheduler_test
  SOURCES ahead_test.cc expander_test.cc
    coherence_test.cc cost_model_test.cc dispatch_test.cc fair_share_test.cc gang_test.cc policy_test.cc
    property_test.cc rect_map_test.cc runtime_test.cc shares_test.cc team_test.cc autotuner_test.cc
    worker_queues_test.cc many_cores_test.cc page_homes_test.cc shortcut_test.cc
  LIBRARIES hetd_cpu hetd_test_runtime)
