hetd_library(hetd_test_support SOURCES files.cc PUBLIC hetd_base GTest::gmock)
set_source_files_properties(files.cc PROPERTIES COMPILE_DEFINITIONS
  "HETD_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";HETD_BINARY_DIR=\"${PROJECT_BINARY_DIR}\"")

hetd_library(hetd_test_daemon SOURCES daemon.cc process.cc PUBLIC hetd_test_support absl::time)

hetd_library(hetd_test_reference SOURCES cells.cc lattice_reference.cc reference.cc)
target_compile_options(hetd_test_reference PRIVATE -O3)
