# Compiles each TOOL.bpf.c to a CO-RE object and wraps it in a skeleton, "bpf/TOOL.skel.h".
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
set(skeletons)
foreach(program ${programs})
  cmake_path(GET program STEM name)
  add_custom_command(
    OUTPUT ${skeleton_root}/bpf/${name}.skel.h
    COMMAND ${BPF_CLANG} -target bpf -mcpu=v3 -O2 -g -Wall -Wextra -Werror
            -Wno-unused-parameter -Wno-missing-field-initializers
            -D__TARGET_ARCH_${bpf_architecture} --sysroot=${CMAKE_SYSROOT}/
            -DTRACELET_KERNEL_WALK=$<BOOL:${TRACELET_KERNEL_WALK}>
            -I${PROJECT_SOURCE_DIR} -idirafter ${CMAKE_SYSROOT}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
            -MD -MF ${name}.d -MT ${skeleton_root}/bpf/${name}.skel.h -c ${program} -o ${name}.dwarf.o
    # Linking drops the DWARF and keeps the BTF.
    COMMAND ${BPFTOOL} gen object ${name}.o ${name}.dwarf.o
    COMMAND ${BPFTOOL} gen skeleton ${name}.o name ${name}_bpf > ${skeleton_root}/bpf/${name}.skel.h
    DEPENDS ${program}
    DEPFILE ${name}.d
    COMMENT "Building BPF program ${name}")
  list(APPEND skeletons ${skeleton_root}/bpf/${name}.skel.h)
endforeach()
add_custom_target(bpf_skeletons DEPENDS ${skeletons})

set(header_root ${CMAKE_CURRENT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${header_root})
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${header_root}/bpf SYMBOLIC)

add_library(tracelet_bpf INTERFACE)
add_dependencies(tracelet_bpf bpf_skeletons)
target_include_directories(tracelet_bpf INTERFACE ${header_root})
target_include_directories(tracelet_bpf SYSTEM INTERFACE ${skeleton_root})
target_compile_definitions(tracelet_bpf
                           INTERFACE TRACELET_KERNEL_WALK=$<BOOL:${TRACELET_KERNEL_WALK}>)
