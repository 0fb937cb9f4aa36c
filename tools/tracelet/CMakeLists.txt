# Every tool in one file, linked twice from the separate tools' own objects: bin/tracelet is static,
# and tracelet_dynamic, which leaves nothing out, is the Debian package's. Each link writes a map,
# from which scripts/package learns whose licences apply.
set(tool_list "")
set(tool_objects)
foreach(tool ${tools})
  file(STRINGS ../${tool}.cpp heading LIMIT_COUNT 1)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ../${tool}.cpp)
  if(NOT heading MATCHES "^// ${tool}: (.+)\\.$")
    message(FATAL_ERROR "tools/${tool}.cpp must start with \"// ${tool}: what it answers.\"")
  endif()
  string(APPEND tool_list "TOOL(${tool}, R\"(${CMAKE_MATCH_1})\")\n")
  list(APPEND tool_objects $<TARGET_OBJECTS:${tool}_object>)
endforeach()
file(CONFIGURE OUTPUT tools.inc CONTENT "${tool_list}")

add_library(multicall OBJECT main.cpp bare_system.cpp)
target_include_directories(multicall PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(multicall PUBLIC tracelet_session)

add_executable(tracelet_dynamic EXCLUDE_FROM_ALL ${tool_objects})
target_link_libraries(tracelet_dynamic PRIVATE multicall)
target_link_options(tracelet_dynamic PRIVATE LINKER:-z,relro,-z,now
                    LINKER:-Map=${CMAKE_CURRENT_BINARY_DIR}/dynamic.map)

if(NOT TRACELET_STATIC)
  return()
endif()

# What static/ defines, the linker does not take from the libraries of common/.
file(GLOB substitutes CONFIGURE_DEPENDS static/*.cpp)
add_library(static_substitutes OBJECT ${substitutes})
target_link_libraries(static_substitutes PRIVATE tracelet_session)

add_executable(tracelet $<TARGET_OBJECTS:multicall> $<TARGET_OBJECTS:static_substitutes>
                        ${tool_objects})
# Links the project's own libraries by file, since their targets would bring shared libraries.
function(link_own_archives library)
  get_target_property(type ${library} TYPE)
  if(type STREQUAL STATIC_LIBRARY)
    target_link_libraries(tracelet PRIVATE $<TARGET_FILE:${library}>)
    add_dependencies(tracelet ${library})
  endif()
  get_property(needs TARGET ${library} PROPERTY INTERFACE_LINK_LIBRARIES)
  string(REGEX MATCHALL "tracelet_[a-z_]+" needs "${needs}")
  foreach(needed ${needs})
    link_own_archives(${needed})
  endforeach()
endfunction()
link_own_archives(tracelet_session)
target_link_directories(tracelet PRIVATE ${libdw_LIBRARY_DIRS})
target_link_libraries(tracelet PRIVATE bpf dw elf deflate lzma zstd z iberty ncursesw tinfo)
# glibc warns of each function that would load the running machine's libraries.
target_link_options(tracelet PRIVATE -static-pie
                    LINKER:--gc-sections,--fatal-warnings,--wrap=__libc_dlopen_mode,-z,relro,-z,now
                    LINKER:-Map=${CMAKE_CURRENT_BINARY_DIR}/static.map)
set_target_properties(tracelet PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS tracelet)
