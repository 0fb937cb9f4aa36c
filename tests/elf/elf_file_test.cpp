#include "elf/elf_file.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "base/files.h"
#include "elf/function_ranges.h"
#include "elf/plt_stubs.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace tracelet::test {
namespace {

std::string listed_ranges(const std::string& image) {
  std::string text;
  for (const FunctionRange& range : function_ranges(*ElfFile::from_memory(image)))
    text += fmt::format("{:016x}..{:016x}\n", range.start.value, range.end.value);
  return text;
}

TEST(ElfFile, RefusesWhatIsNotElf) {
  const std::string program = read_file(workload_path("landmarks")).value();
  EXPECT_FALSE(ElfFile::open(Fd()));
  EXPECT_FALSE(ElfFile::from_memory(""));
  EXPECT_FALSE(ElfFile::from_memory(std::string(100, '#')));
  EXPECT_FALSE(ElfFile::from_memory(program.substr(0, 64)));
}

TEST(ElfFile, HasTheBuildIdAndRangesThatReadelfShows) {
  for (const std::string& path : {workload_path("landmarks_lld"), workload_path("landmarks_static"),
                                  std::string("/lib/x86_64-linux-gnu/libc.so.6")}) {
    const auto readelf = [&](const std::string& script) {
      return run(in_shell(script, {path})).out;
    };
    const std::string image = read_file(path).value();
    EXPECT_EQ(ElfFile::from_memory(image)->build_id() + "\n",
              readelf("readelf -n $1 | sed -n 's/.*Build ID: //p'"));
    EXPECT_EQ(listed_ranges(image), readelf("readelf -wNf $1 | sed -n 's/.* FDE .*pc=//p' | sort"));
  }
}

TEST(ElfFile, NeedsNoSectionHeaders) {
  const std::string whole = read_file(workload_path("landmarks")).value();
  std::string bare = whole;
  auto& header = *reinterpret_cast<Elf64_Ehdr*>(bare.data());
  header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
  EXPECT_EQ(ElfFile::from_memory(bare)->build_id(), ElfFile::from_memory(whole)->build_id());
  EXPECT_EQ(listed_ranges(bare), listed_ranges(whole));
}

TEST(ElfFile, OfArm64HasItsPltStubsNamed) {
  const ScratchFolder folder;
  const Outcome built =
      run({"clang-16", "--target=aarch64-linux-gnu", "-fuse-ld=lld", "-nostdlib", "-shared", "-o",
           folder / "lib", folder.write("a.c", "void far(void); void near(void) { far(); }")});
  ASSERT_EQ(built.status, 0) << built;
  const auto file = ElfFile::from_memory(read_file(folder / "lib").value());
  const Section* plt = file->section(".plt");
  EXPECT_EQ(PltStubs(file).find(plt->address + (plt->size_bytes - 4)).value().target, "far");
}

}  // namespace
}  // namespace tracelet::test
