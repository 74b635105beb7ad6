hetd_test(kernels_test
  SOURCES cuts_test.cc dense_test.cc disk_cache_test.cc element_test.cc fem_test.cc krylov_test.cc
          lattice_test.cc many_cores_test.cc multigrid_test.cc prover_test.cc registry_test.cc
          source_test.cc sparse_packing_test.cc
  LIBRARIES hetd_dense_cpu hetd_jit hetd_kernels hetd_test_reference hetd_test_runtime)

hetd_test(gpu_dense_test SOURCES gpu_dense_test.cc
  LIBRARIES hetd_gpu_double_setup hetd_kernels hetd_test_runtime)

hetd_test(methods_test
  SOURCES auto_solve_test.cc methods_fixture.cc rough_product_test.cc spectra_test.cc
  LIBRARIES hetd_dense_cpu hetd_gpu_double_setup hetd_kernels hetd_test_runtime)
