file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(hetd_sdk_objects OBJECT ${sources})
hetd_expose_folder(hetd_sdk_objects PRIVATE)
target_include_directories(hetd_sdk_objects PRIVATE ../include ${HETD_OPERATIONS_DIR}/include)
set(sdk_public absl::function_ref absl::inlined_vector absl::span absl::status absl::statusor
               absl::time)
set(sdk_private hetd_chunks hetd_fem_base hetd_proto hetd_remote_services hetd_service absl::flat_hash_map
                absl::flat_hash_set tomlplusplus::tomlplusplus
                ${CMAKE_DL_LIBS})
target_link_libraries(hetd_sdk_objects PRIVATE ${sdk_public} ${sdk_private}
                      nlohmann_json::nlohmann_json)
set_source_files_properties(private_daemon.cc PROPERTIES
  COMPILE_DEFINITIONS HETD_LIB_TO_BIN="${HETD_LIB_TO_BIN}")

# Programs of this project link it statically, since some of them use hetd.v1's messages as well.
add_library(hetd_sdk STATIC $<TARGET_OBJECTS:hetd_sdk_objects>)
add_library(hetd_shared SHARED $<TARGET_OBJECTS:hetd_sdk_objects>)
foreach(library hetd_sdk hetd_shared)
  target_include_directories(${library} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/client/include>
    $<BUILD_INTERFACE:${HETD_OPERATIONS_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_compile_features(${library} PUBLIC cxx_std_20)
  target_link_libraries(${library} PUBLIC ${sdk_public} PRIVATE ${sdk_private})
endforeach()

hetd_expose_folder(hetd_sdk PUBLIC)

add_library(hetd::hetd ALIAS hetd_shared)
set_target_properties(hetd_shared PROPERTIES
  OUTPUT_NAME hetd EXPORT_NAME hetd VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_link_options(hetd_shared PRIVATE LINKER:--exclude-libs,ALL)

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/hetd)
write_basic_package_version_file(hetdConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS hetd_shared EXPORT hetdTargets)
# The libraries above it install their own headers.
install(DIRECTORY ../include/hetd ${HETD_OPERATIONS_DIR}/include/hetd TYPE INCLUDE
  REGEX "include/hetd/(control.h|diagnostics|fem|flow|formats|graphs|linear)$" EXCLUDE)
install(EXPORT hetdTargets NAMESPACE hetd:: DESTINATION ${package_dir})
install(FILES hetdConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/hetdConfigVersion.cmake
  DESTINATION ${package_dir})
