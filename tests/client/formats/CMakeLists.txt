hetd_test(formats_test
  SOURCES matrix_market_test.cc npy_test.cc output_test.cc surface_figure_test.cc
  LIBRARIES hetd_formats)
