hetd_library(hetd_base
  PUBLIC absl::span absl::status absl::statusor absl::str_format absl::strings Threads::Threads
  PRIVATE OpenSSL::Crypto ${CMAKE_DL_LIBS})

add_subdirectory(fem)
