hetd_library(hetd_server_messages
  SOURCES buffer_shape.cc model.cc report.cc
  PUBLIC hetd_proto hetd_scheduler)
