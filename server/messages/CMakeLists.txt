hetd_library(hetd_server_messages SOURCES model.cc report.cc PUBLIC hetd_proto hetd_scheduler)
