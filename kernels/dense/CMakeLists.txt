hetd_library(hetd_dense_errors SOURCES pivot_errors.cc PUBLIC hetd_scheduler)

add_subdirectory(portable)
