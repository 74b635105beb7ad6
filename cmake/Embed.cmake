# Compiles text files into a program.

# hetd_embed(target FILE ...)
# Lets the sources of `target` write `#include "FILE.inc"` where a string literal may stand. Each
# literal opens with a #line directive, so a device compiler's messages name the file.
function(hetd_embed target)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/embedded)
  file(MAKE_DIRECTORY ${folder})
  foreach(file IN LISTS ARGN)
    # Written when CMake runs, so that clang-tidy can read a tree that has not been built.
    cmake_path(ABSOLUTE_PATH file NORMALIZE OUTPUT_VARIABLE path)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    file(READ ${path} text)
    file(CONFIGURE OUTPUT ${folder}/${file}.inc @ONLY
      CONTENT "R\"embedded(#line 1 \"@file@\"\n@text@)embedded\"\n")
  endforeach()
  target_include_directories(${target} PRIVATE ${folder})
endfunction()
