# One program against each C library, and for 32-bit processes with the frame pointers they need.
add_workload(odd_frames SOURCES odd_frames.c COMPILE -fno-builtin LINK -fuse-ld=bfd)
add_workload(odd_frames_static SOURCES odd_frames.c COMPILE -fno-builtin LINK -static)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_workload(burn_32 SOURCES ../burn.c COMPILE -m32 -fno-omit-frame-pointer LINK -m32)
  set(go_architecture amd64)
else()
  set(go_architecture arm64)
endif()

# add_foreign_workload(NAME SOURCE COMPILER_AND_FLAGS...)
function(add_foreign_workload name source)
  set(output ${PROJECT_BINARY_DIR}/workloads/${name})
  add_custom_command(OUTPUT ${output} COMMAND ${ARGN} -o ${output} ${CMAKE_CURRENT_SOURCE_DIR}/${source}
                     DEPENDS ${source} ../workload.h)
  add_custom_target(workload_${name} ALL DEPENDS ${output})
  add_dependencies(workloads workload_${name})
endfunction()

set(MUSL_GCC musl-gcc CACHE STRING "Compiles workloads against musl")
add_foreign_workload(odd_frames_musl odd_frames.c ${MUSL_GCC} -O2 -fno-builtin -D_GNU_SOURCE)
add_foreign_workload(odd_frames_musl_static odd_frames.c ${MUSL_GCC} -O2 -fno-builtin -D_GNU_SOURCE -static)
if(NOT CMAKE_CROSSCOMPILING)
  add_foreign_workload(burn_rust burn.rs /usr/bin/rustc -O -D warnings)
endif()
add_foreign_workload(burn_go burn.go ${CMAKE_COMMAND} -E env GOCACHE=${CMAKE_CURRENT_BINARY_DIR}/go-cache
                     GOARCH=${go_architecture} go build "-ldflags=-s -w")
