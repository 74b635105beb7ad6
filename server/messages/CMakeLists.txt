hetd_library(hetd_server_messages
  PUBLIC hetd_proto hetd_runtime)
