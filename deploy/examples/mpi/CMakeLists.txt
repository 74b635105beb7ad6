cmake_minimum_required(VERSION 3.25)
project(hetd_mpi_example LANGUAGES C CXX)

find_package(MPI REQUIRED COMPONENTS C)
if(NOT TARGET hetd::hetd)
  find_package(hetd REQUIRED)
endif()

add_executable(shared_factors shared_factors.cc)
target_link_libraries(shared_factors PRIVATE hetd::hetd MPI::MPI_C)
target_compile_definitions(shared_factors PRIVATE MPICH_SKIP_MPICXX OMPI_SKIP_MPICXX)
set_target_properties(shared_factors PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
