# These hold x86-64 assembly and machine code.
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  return()
endif()

# One program through each compiler and linker. Without padding, a function's last byte is followed
# by the next function's first.
function(add_landmarks name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "COMPILE;LINK")
  add_workload(${name} SOURCES landmarks.cpp
    COMPILE -g -fno-toplevel-reorder -fno-reorder-functions -falign-functions=1 ${arg_COMPILE}
    LINK -Wl,--build-id ${arg_LINK})
endfunction()

add_landmarks(landmarks LINK -fuse-ld=bfd -rdynamic)
add_landmarks(landmarks_gold LINK -fuse-ld=gold)
add_landmarks(landmarks_lld LINK -fuse-ld=lld -B/usr/lib/llvm-16/bin)
add_landmarks(landmarks_no_pie COMPILE -fno-pie -gdwarf-4 LINK -fuse-ld=bfd -no-pie -Wl,-z,ibtplt)
add_landmarks(landmarks_static LINK -fuse-ld=bfd -static)
add_landmarks(landmarks_lto COMPILE -flto LINK -fuse-ld=bfd -flto -flto-partition=none -g)

set(clang_build ${PROJECT_BINARY_DIR}/workloads/landmarks_clang)
add_custom_command(
  OUTPUT ${clang_build}
  COMMAND ${BPF_CLANG} -O2 -g -Wl,--build-id -o ${clang_build} ${CMAKE_CURRENT_SOURCE_DIR}/landmarks.cpp
  DEPENDS landmarks.cpp ../workload.h)
add_custom_target(workload_landmarks_clang ALL DEPENDS ${clang_build})
add_dependencies(workloads workload_landmarks_clang)

add_workload(many_functions SOURCES many_functions.c COMPILE -DFUNCTIONS=100000)
add_workload(fewer_functions SOURCES many_functions.c COMPILE -DFUNCTIONS=10000)

add_workload(plugin_host SOURCES plugin_host.c)
foreach(name first second)
  add_workload(plugin_${name} SOURCES plugin.c COMPILE -fPIC -DWORK=${name}_work LINK -shared)
endforeach()

add_workload(generated_code SOURCES generated_code.c)
add_workload(leaderless SOURCES leaderless.c)
add_workload(from_memfd SOURCES from_memfd.c)

set(java_classes ${PROJECT_BINARY_DIR}/workloads/java)
add_custom_command(
  OUTPUT ${java_classes}/Hot.class
  COMMAND javac -J-XX:TieredStopAtLevel=1 -d ${java_classes} ${CMAKE_CURRENT_SOURCE_DIR}/Hot.java
  DEPENDS Hot.java)
add_custom_target(workload_java ALL DEPENDS ${java_classes}/Hot.class)
add_dependencies(workloads workload_java)
