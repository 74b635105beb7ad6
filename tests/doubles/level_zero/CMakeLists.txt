# The real loader takes a driver only if it has every table, so those that the double does not fill
# are defined here, weakly and empty.
set(tables "")
foreach(header ze_ddi.h zes_ddi.h zet_ddi.h)
  file(STRINGS ${LEVEL_ZERO_INCLUDE_DIR}/level_zero/${header} getters
    REGEX "^ze[st]?Get[A-Za-z]+ProcAddrTable\\($")
  foreach(getter IN LISTS getters)
    string(APPEND tables "__attribute__((weak)) int ${getter}void) { return 0; }\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT empty_tables.c CONTENT "${tables}")

add_library(hetd_level_zero_double SHARED
  commands.cc driver.cc modules.cc ${CMAKE_CURRENT_BINARY_DIR}/empty_tables.c)
target_link_libraries(hetd_level_zero_double PRIVATE hetd_double_engine hetd_level_zero)
# The loader has functions of the same names.
target_link_options(hetd_level_zero_double PRIVATE LINKER:-Bsymbolic)

# Without the real library's soname, so that one process can open both.
add_library(hetd_ocloc_double MODULE ocloc.cc)
set_target_properties(hetd_ocloc_double PROPERTIES OUTPUT_NAME ocloc)
target_link_libraries(hetd_ocloc_double PRIVATE hetd_double_engine hetd_level_zero)

hetd_library(hetd_level_zero_double_setup SOURCES setup.cc
  PUBLIC hetd_double_engine hetd_level_zero hetd_test_daemon)
add_dependencies(hetd_level_zero_double_setup hetd_level_zero_double hetd_ocloc_double)
