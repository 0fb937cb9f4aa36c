# tests/FOLDER/*.cpp test common/FOLDER and become tests/FOLDER_tests; tests/tools/ runs the tools.
find_package(GTest REQUIRED)
include(GoogleTest)

add_subdirectory(workloads)
add_subdirectory(../scripts/benchmarks/floor ${PROJECT_BINARY_DIR}/floor EXCLUDE_FROM_ALL)
add_subdirectory(../scripts/benchmarks/naming ${PROJECT_BINARY_DIR}/naming EXCLUDE_FROM_ALL)

# Test code is not worth optimising: it doubles the build's time.
add_compile_options(-O0)

add_subdirectory(browser)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(test_support PUBLIC tracelet_base GTest::gtest)
target_compile_definitions(test_support PRIVATE TRACELET_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# These judge why a workload is slow, and a test that runs beside them would be the reason.
set(alone "*Whyslow*:*Runqlat*")

foreach(folder ${TRACELET_LAYERS} tools)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(NOT TARGET tracelet)
    list(FILTER sources EXCLUDE REGEX "/tracelet_test.cpp$")
  endif()
  if(NOT sources)
    continue()
  endif()
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE test_support GTest::gmock GTest::gtest_main rapidcheck)
  if(TARGET tracelet_${folder})
    target_link_libraries(${folder}_tests PRIVATE tracelet_${folder})
  endif()
  gtest_discover_tests(${folder}_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES TEST_FILTER -${alone}
                       PROPERTIES LABELS ${folder} TIMEOUT 180 ENVIRONMENT RC_PARAMS=seed=1)
endforeach()
gtest_discover_tests(tools_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES TEST_FILTER ${alone}
                     PROPERTIES LABELS tools TIMEOUT 180 RUN_SERIAL TRUE)

# The same truths, with the features that an older kernel lacks forced off. See docs/kernels.md.
set(not_in_5.15 bpf_loop bpf_mem_alloc perf_format_lost tracepoint:contention_begin
                tracepoint:sock_send_length tracepoint:sched_exit_tp)
set(not_in_5.10 ${not_in_5.15} task_storage bpf_task_pt_regs perf_inherit_thread)
set(like_5.15 Syscount.TimesCalls* Offcputime.CountsSleep* Profile.JoinsOrSeparates*
              Runqlat.CountsEachWakeUp* Cachestat.SmallFiles*)
set(like_5.10 ${like_5.15} Syscount.IntervalsAddUp* Offcputime.AgreesWith* Offcputime.Clips*
              Runqlat.TotalAgrees* Targets.*OnEveryKernel Python.Interleaves*
              Eventcount.CountsTracepoints* Syssnoop.Decodes* Biotop.BytesOf* Lockwait.NamesAndTimes*
              Whyslow.TellsAReply*)
foreach(kernel 5.10 5.15)
  list(JOIN not_in_${kernel} "," features)
  list(JOIN like_${kernel} ":" filter)
  gtest_discover_tests(tools_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES TEST_FILTER ${filter}
                       TEST_PREFIX Like${kernel}. PROPERTIES LABELS tools TIMEOUT 180
                       RUN_SERIAL TRUE ENVIRONMENT TRACELET_WITHOUT=${features})
endforeach()

# The short form of scripts/stress. Each case loads the machine by itself.
file(GLOB sources CONFIGURE_DEPENDS stress/*.cpp)
add_executable(stress_tests ${sources})
target_link_libraries(stress_tests PRIVATE test_support GTest::gmock GTest::gtest_main)
gtest_discover_tests(stress_tests DISCOVERY_MODE PRE_TEST
                     PROPERTIES LABELS stress TIMEOUT 180 RUN_SERIAL TRUE)
