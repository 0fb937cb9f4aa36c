# tools/NAME.cpp defines tracelet::NAME_main and becomes bin/NAME. Its first line is
# "// NAME: what it answers.", which is how tracelet lists it.
set(unprivileged_tools stackview)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
set(tools)
foreach(source ${sources})
  cmake_path(GET source STEM tool)
  add_library(${tool}_object OBJECT ${source})
  if(tool IN_LIST unprivileged_tools)
    target_link_libraries(${tool}_object PUBLIC tracelet_cli)
  else()
    target_link_libraries(${tool}_object PUBLIC tracelet_session)
  endif()
  configure_file(main.cpp.in ${tool}_main.cpp @ONLY)
  add_executable(${tool} ${CMAKE_CURRENT_BINARY_DIR}/${tool}_main.cpp)
  target_link_libraries(${tool} PRIVATE ${tool}_object)
  set_target_properties(${tool} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  install(TARGETS ${tool})
  list(APPEND tools ${tool})
endforeach()
add_custom_target(tools DEPENDS ${tools})

add_subdirectory(tracelet)
