# tools/NAME.cpp defines tracelet::NAME_main and becomes bin/NAME.
set(unprivileged_tools stackview)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
set(tools)
foreach(source ${sources})
  cmake_path(GET source STEM tool)
  file(CONFIGURE OUTPUT ${tool}_main.cpp CONTENT [[
namespace tracelet { int @tool@_main(int argc, char** argv); }
int main(int argc, char** argv) { return tracelet::@tool@_main(argc, argv); }
]] @ONLY)
  add_executable(${tool} ${source} ${CMAKE_CURRENT_BINARY_DIR}/${tool}_main.cpp)
  if(tool IN_LIST unprivileged_tools)
    target_link_libraries(${tool} PRIVATE tracelet_cli)
  else()
    target_link_libraries(${tool} PRIVATE tracelet_session)
  endif()
  set_target_properties(${tool} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  install(TARGETS ${tool})
  list(APPEND tools ${tool})
endforeach()
add_custom_target(tools DEPENDS ${tools})
