hetd_test(cli_test SOURCES numerics_test.cc LIBRARIES hetd_cli_numerics)
