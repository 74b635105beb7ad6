hetd_library(hetd_node_file SOURCES node_file.cc
  PUBLIC hetd_server_messages hetd_simulator
  PRIVATE hetd_backend_registry hetd_probe tomlplusplus::tomlplusplus)
file(GLOB nodes RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} nodes/*.toml)
hetd_embed(hetd_node_file ${nodes})

add_executable(hetd-simulate main.cc)
target_link_libraries(hetd-simulate PRIVATE hetd_dense hetd_node_file)
install(TARGETS hetd-simulate)
install(DIRECTORY nodes DESTINATION ${CMAKE_INSTALL_DATADIR}/hetd)
