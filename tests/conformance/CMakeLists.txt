hetd_test(conformance_test
  SOURCES
    matrix.cc opencl_quirks.cc targets.cc variant_fixture.cc
    device_test.cc level_zero_test.cc lu_test.cc matrix_test.cc opencl_test.cc vector_test.cc
  LIBRARIES hetd_cpu hetd_dense_cpu hetd_dense_errors hetd_dense_portable hetd_gpu_double_setup
    hetd_level_zero_double_setup hetd_opencl hetd_opencl_headers)
