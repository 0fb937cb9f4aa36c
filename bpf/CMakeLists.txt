# Compiles each TOOL.bpf.c to a CO-RE object and wraps it in a skeleton, "bpf/TOOL.skel.h".
# A second, portable object serves older kernels; portable_object() gives its bytes, compressed.
find_program(BPF_CLANG NAMES clang-16 clang REQUIRED)
find_program(BPFTOOL bpftool PATHS /usr/sbin REQUIRED)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(bpf_architecture x86)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  set(bpf_architecture arm64)
else()
  message(FATAL_ERROR "Tracelet runs on x86-64 and arm64, not on ${CMAKE_SYSTEM_PROCESSOR}.")
endif()

set(skeleton_root ${CMAKE_CURRENT_BINARY_DIR}/skeletons)
file(MAKE_DIRECTORY ${skeleton_root}/bpf)
file(GLOB programs CONFIGURE_DEPENDS *.bpf.c)

# compile_program(SOURCE OBJECT PORTABLE)
function(compile_program source object portable)
  # Linux 5.10 refuses a loop that is laid out so that its end falls through to its start.
  if(portable)
    set(loop_layout -mllvm -disable-block-placement)
  endif()
  add_custom_command(
    OUTPUT ${object}.o
    COMMAND ${BPF_CLANG} -target bpf -mcpu=v3 -O2 -g -Wall -Wextra -Werror ${loop_layout}
            -Wno-unused-parameter -Wno-missing-field-initializers -DTRACELET_PORTABLE=${portable}
            -D__TARGET_ARCH_${bpf_architecture} --sysroot=${CMAKE_SYSROOT}/
            -DTRACELET_KERNEL_WALK=$<BOOL:${TRACELET_KERNEL_WALK}>
            -I${PROJECT_SOURCE_DIR} -idirafter ${CMAKE_SYSROOT}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
            -MD -MF ${object}.d -MT ${object}.o -c ${source} -o ${object}.dwarf.o
    # Linking drops the DWARF and keeps the BTF.
    COMMAND ${BPFTOOL} gen object ${object}.o ${object}.dwarf.o
    DEPENDS ${source}
    DEPFILE ${object}.d
    COMMENT "Building BPF program ${object}")
endfunction()

set(skeletons)
set(portable_sources)
foreach(program ${programs})
  cmake_path(GET program STEM name)
  set(skeleton ${skeleton_root}/bpf/${name}.skel.h)
  compile_program(${program} ${name} 0)
  compile_program(${program} ${name}.portable 1)
  add_custom_command(
    OUTPUT ${skeleton}
    COMMAND ${BPFTOOL} gen skeleton ${name}.o name ${name}_bpf > ${skeleton}
    COMMAND echo "#include <string_view>" >> ${skeleton}
    COMMAND echo "std::string_view portable_object(const ${name}_bpf*)$<SEMICOLON>" >> ${skeleton}
    DEPENDS ${name}.o
    VERBATIM)
  add_custom_command(
    OUTPUT ${name}.portable.cpp
    COMMAND ${CMAKE_COMMAND} -DNAME=${name} -DBPFTOOL=${BPFTOOL}
            -P ${CMAKE_CURRENT_SOURCE_DIR}/embed_portable.cmake
    DEPENDS ${name}.o ${name}.portable.o embed_portable.cmake)
  list(APPEND skeletons ${skeleton})
  list(APPEND portable_sources ${name}.portable.cpp)
endforeach()
add_custom_target(bpf_skeletons DEPENDS ${skeletons})
add_library(tracelet_portable_objects STATIC ${portable_sources})
add_dependencies(tracelet_portable_objects bpf_skeletons)

set(header_root ${CMAKE_CURRENT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${header_root})
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${header_root}/bpf SYMBOLIC)

add_library(tracelet_bpf INTERFACE)
add_dependencies(tracelet_bpf bpf_skeletons)
target_link_libraries(tracelet_bpf INTERFACE tracelet_portable_objects)
target_include_directories(tracelet_bpf INTERFACE ${header_root})
target_include_directories(tracelet_bpf SYSTEM INTERFACE ${skeleton_root})
target_compile_definitions(tracelet_bpf
                           INTERFACE TRACELET_KERNEL_WALK=$<BOOL:${TRACELET_KERNEL_WALK}>)
