add_library(hetd_faulty_blas MODULE blas.cc)
add_library(hetd_faulty_icd MODULE icd.cc)
target_link_libraries(hetd_faulty_icd PRIVATE ${CMAKE_DL_LIBS})
