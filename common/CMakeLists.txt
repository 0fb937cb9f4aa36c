# Each folder is a library, tracelet_FOLDER, that sees only itself and the folders before it: its
# include path holds a link to each of those, never common/ itself.
set(layers base model elf symbols analysis record render cli kernel process unwind collect session)
set(TRACELET_LAYERS ${layers} PARENT_SCOPE)

set(previous)
foreach(layer ${layers})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  add_library(tracelet_${layer} STATIC ${sources})
  set(include_root ${PROJECT_BINARY_DIR}/layers/${layer})
  file(MAKE_DIRECTORY ${include_root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${layer} ${include_root}/${layer} SYMBOLIC)
  target_include_directories(tracelet_${layer} PUBLIC ${include_root})
  target_link_libraries(tracelet_${layer} PUBLIC ${previous})
  set(previous tracelet_${layer})
  # A folder's own CMakeLists.txt names the outside libraries that it uses.
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${layer}/CMakeLists.txt)
    add_subdirectory(${layer})
  endif()
endforeach()
