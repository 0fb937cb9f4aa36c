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
  const std::string source =
      folder.write("a.c", "void one(void), two(void); void near(void) { one(); two(); }");
  for (const auto& [option, stub_bytes] :
       {std::pair("-Wl,-z,lazy", 16U), std::pair("-Wl,-z,force-bti,-z,pac-plt", 24U)}) {
    const Outcome built = run({"clang-16", "--target=aarch64-linux-gnu", "-fuse-ld=lld",
                               "-nostdlib", "-shared", option, "-o", folder / "lib", source});
    ASSERT_EQ(built.status, 0) << built;
    const auto file = ElfFile::from_memory(read_file(folder / "lib").value());
    const Section* plt = file->section(".plt");
    for (uint64_t back_bytes = 4; back_bytes <= uint64_t{2} * stub_bytes; back_bytes += 4) {
      EXPECT_EQ(PltStubs(file).find(plt->address + (plt->size_bytes - back_bytes)).value().target,
                back_bytes <= stub_bytes ? "two" : "one");
    }
  }
}

}  // namespace
}  // namespace tracelet::test
