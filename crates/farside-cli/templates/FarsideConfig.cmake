# Defines the targets Farside::farside and Farside::farside_static, and Farside_LAUNCHER.

get_filename_component(_farside_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(Farside_LAUNCHER "${_farside_prefix}/bin/oshrun")

if(NOT TARGET Farside::farside)
  add_library(Farside::farside SHARED IMPORTED)
  set_target_properties(Farside::farside PROPERTIES
    IMPORTED_LOCATION "${_farside_prefix}/lib/@SONAME@"
    IMPORTED_SONAME "@SONAME@"
    INTERFACE_INCLUDE_DIRECTORIES "${_farside_prefix}/include")

  string(REPLACE " " ";" _farside_libraries "@SYSTEM_LIBRARIES@")
  add_library(Farside::farside_static STATIC IMPORTED)
  set_target_properties(Farside::farside_static PROPERTIES
    IMPORTED_LOCATION "${_farside_prefix}/lib/libfarside.a"
    INTERFACE_INCLUDE_DIRECTORIES "${_farside_prefix}/include"
    INTERFACE_LINK_LIBRARIES "${_farside_libraries}")
endif()

unset(_farside_libraries)
unset(_farside_prefix)
