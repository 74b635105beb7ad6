hetd_test(linear_test SOURCES numerics_test.cc spectrum_errors_test.cc LIBRARIES hetd_linear)
