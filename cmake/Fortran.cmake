# The Fortran compiler, which is optional. Sets HETD_HAS_FORTRAN.

set(HETD_HAS_FORTRAN OFF)
if(HETD_FORTRAN)
  include(CheckLanguage)
  check_language(Fortran)
  if(CMAKE_Fortran_COMPILER)
    enable_language(Fortran)
    set(HETD_HAS_FORTRAN ON)
  else()
    unset(CMAKE_Fortran_COMPILER CACHE) # So that one which is installed later is found.
    message(STATUS "There is no Fortran compiler, so the module is installed only as source")
  endif()
endif()

# Replaces the compiler's options that every target inherits, which are for C and C++.
function(hetd_fortran_options target)
  set(options)
  if(CMAKE_Fortran_COMPILER_ID STREQUAL GNU)
    # Threads may call the module, so no local variable may be static.
    set(options -std=f2018 -frecursive -Wall -Wextra $<$<BOOL:${HETD_WERROR}>:-Werror>)
  endif()
  set_target_properties(${target} PROPERTIES COMPILE_OPTIONS "${options}")
endfunction()
