hetd_library(hetd_base
  SOURCES byte_count.cc digest.cc files.cc mapping.cc shared_library.cc text.cc toml_limits.cc
          unix_socket.cc
  PUBLIC absl::span absl::status absl::statusor absl::str_format absl::strings Threads::Threads
  PRIVATE OpenSSL::Crypto ${CMAKE_DL_LIBS})
