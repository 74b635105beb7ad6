# Code generation from .proto files, which are named by their path from the calling folder.

# hetd_proto_library(name PROTOS ... [PUBLIC libraries...] [GRPC])
# With GRPC it holds the service stubs in place of the messages.
function(hetd_proto_library name)
  cmake_parse_arguments(ARG "GRPC" "" "PROTOS;PUBLIC" ${ARGN})
  set(out ${CMAKE_CURRENT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${out})
  if(ARG_GRPC)
    set(suffix grpc.pb)
    set(generator --grpc_out=${out} --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)
  else()
    set(suffix pb)
    set(generator --cpp_out=${out})
  endif()
  foreach(proto IN LISTS ARG_PROTOS)
    string(REGEX REPLACE "proto$" ${suffix} stem ${out}/${proto})
    add_custom_command(OUTPUT ${stem}.cc ${stem}.h
      COMMAND protobuf::protoc ${generator} -I${CMAKE_CURRENT_SOURCE_DIR}
              -I${PROJECT_SOURCE_DIR}/proto ${CMAKE_CURRENT_SOURCE_DIR}/${proto}
      DEPENDS ${proto} VERBATIM)
    list(APPEND sources ${stem}.cc)
  endforeach()
  add_library(${name} STATIC ${sources})
  target_compile_options(${name} PRIVATE -w)
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF) # Each file has the same private names.
  target_include_directories(${name} SYSTEM PUBLIC $<BUILD_INTERFACE:${out}>)
  target_link_libraries(${name} PUBLIC protobuf::libprotobuf ${ARG_PUBLIC})
endfunction()
