hetd_library(hetd_formats
  SOURCES
    decimal.cc
    gmsh.cc
    gmsh_builder.cc
    gmsh_scanner.cc
    input_file.cc
    matrix_market_dense.cc
    matrix_market_header.cc
    matrix_market_line.cc
    matrix_market_stream.cc
    matrix_reader.cc
    matrix_writer.cc
    npy_dense.cc
    npy_dictionary.cc
    npy_flat.cc
    npy_header.cc
    output_file.cc
    png.cc
    sparse_rows.cc
    stl.cc
    vtk.cc
  PUBLIC hetd_base absl::function_ref
  PRIVATE absl::cleanup absl::flat_hash_map absl::flat_hash_set PNG::PNG)
