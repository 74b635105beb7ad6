hetd_test(linear_test SOURCES numerics_test.cc LIBRARIES hetd_linear)
