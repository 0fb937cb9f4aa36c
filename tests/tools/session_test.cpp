// What every tracing tool does alike: how it starts, ends, writes and refuses.
#include <gmock/gmock.h>
#include <unistd.h>

#include "base/files.h"
#include "tests/support/guest.h"
#include "tests/support/paths.h"
#include "tests/support/tracing.h"

namespace tracelet::test {
namespace {

using testing::HasSubstr;

constexpr long kVolleys = 20'000;

Arguments volleys() { return workload("switches", {std::to_string(scaled(kVolleys))}); }

class EachTool : public testing::TestWithParam<const char*> {
 protected:
  // The tool, aimed at a process that stays blocked.
  Arguments watching(const Arguments& options = {}) const {
    return tool(GetParam(), Arguments{"-p", idle_.pid_text()} + options);
  }
  static Arguments running(const Arguments& command) {
    return tool(GetParam(), Arguments{"--json", "--"} + command);
  }

 private:
  Workload idle_{workload("syscalls", {"getppid", "0"})};
};

INSTANTIATE_TEST_SUITE_P(Session, EachTool, testing::Values("syscount", "profile", "offcputime"),
                         [](const auto& info) { return info.param; });

TEST_P(EachTool, EndsAfterItsDurationWithTheCommonKeys) {
  const Json report = Json::parse(Tracer(watching({"--duration", "200ms", "--json"})).wait().out);
  EXPECT_EQ(report["schema"].integer(), 1);
  EXPECT_EQ(report["tool"].text(), GetParam());
  EXPECT_THAT(report["start_time"].text(),
              testing::MatchesRegex("[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:.]+(Z|[-+][0-9:]{5})"));
  EXPECT_GE(report["duration_ns"].integer(), 200'000'000);
  EXPECT_EQ(report["lost"].integer(), 0);
}

TEST_P(EachTool, ReportsOnEachEndingSignal) {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    EXPECT_EQ(Json::parse(Tracer(watching({"--json"})).stop(number).out)["tool"].text(),
              GetParam());
  }
}

TEST_P(EachTool, PassesOnTheCommandsStatusAndKeepsItsOutputOutOfTheReport) {
  const Outcome failed = run(running({"sh", "-c", "echo chatter; exit 3"}));
  EXPECT_EQ(failed.status, 3) << failed;
  EXPECT_EQ(Json::parse(failed.out)["tool"].text(), GetParam());
  EXPECT_THAT(failed.err, HasSubstr("chatter\n"));
  EXPECT_EQ(run(running({"sh", "-c", "kill -KILL $$"})).status, 128 + SIGKILL);
  EXPECT_TRUE(refused(run(running({"no-such-program"})), 127, "no-such-program"));
}

TEST_P(EachTool, SendsEachIntervalDownAPipeAtOnce) {
  const Tracer pipeline(in_shell("\"$@\" | cat", watching({"--interval", "0.3", "--json"})));
  pipeline.wait_for_out("\n");
  constexpr size_t kStdioBufferBytes = 4096;
  EXPECT_LT(pipeline.out().size(), kStdioBufferBytes);
}

TEST_P(EachTool, EndsQuietlyWhenItsReaderLeaves) {
  const Outcome outcome =
      run(in_shell("\"$@\" | head -1", watching({"--interval", "0.05", "--json"})));
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(Json::parse(outcome.out)["tool"].text(), GetParam());
  EXPECT_THAT(outcome.err, Not(HasSubstr("pipe")));
}

TEST_P(EachTool, FailsOnAFullDisk) {
  const Outcome outcome =
      run(in_shell("\"$@\" >/dev/full", watching({"--duration", "10ms", "--json"})));
  EXPECT_EQ(outcome.status, 1) << outcome;
  EXPECT_THAT(outcome.err, HasSubstr("No space left"));
}

TEST_P(EachTool, WritesEachOutputFileAndNothingElse) {
  const ScratchFolder folder;
  const Arguments outputs{"-o", folder / "report.json", "-o", folder / "report.txt"};
  const Trace trace = trace_attached(GetParam(), outputs, volleys());
  EXPECT_EQ(trace.out, "");
  EXPECT_THAT(list_folder(folder.path()),
              testing::UnorderedElementsAre("report.json", "report.txt"));
  EXPECT_EQ(Json::parse(read_file(folder / "report.json").value())["tool"].text(), GetParam());
  EXPECT_THAT(read_file(folder / "report.txt").value(), HasSubstr("write"));
}

TEST_P(EachTool, RefusesBadInputBeforeTracing) {
  const std::string past_pid_max = "4194304";
  EXPECT_TRUE(refused(run(tool(GetParam(), {"-p", past_pid_max})), 1, past_pid_max));
  EXPECT_TRUE(refused(run(watching({"--tid", past_pid_max})), 1, past_pid_max));
  EXPECT_TRUE(refused(run(watching({"--tid", "twelve"})), 2, "twelve"));
  for (const char* duration : {"0", "soon", "5 parsecs", "1e99"}) {
    EXPECT_TRUE(refused(run(watching({"--duration", duration})), 2, duration, "500ms"));
  }
  EXPECT_TRUE(refused(run(watching({"--frobnicate"})), 2, "--frobnicate", "--help"));
  EXPECT_TRUE(refused(run(watching({"-o", "/proc/none/x.json"})), 1, "/proc/none"));
  EXPECT_TRUE(refused(run(watching({"-o", "report.docx"})), 2, "docx", ".json"));
}

TEST_P(EachTool, NamesWhatItLacksToTrace) {
  EXPECT_TRUE(refused(run(as_nobody(watching())), 1, "", "sudo"));
  EXPECT_TRUE(refused(run(workload("without_bpf", watching())), 1, "seccomp"));
  const Arguments without_btf =
      Arguments{"unshare", "--mount"} +
      in_shell(
          "for folder in /sys/kernel/btf /boot /usr/lib/modules /usr/lib/debug; do\n"
          "  [ ! -d $folder ] || mount -t tmpfs empty $folder || exit\n"
          "done; exec \"$@\"",
          watching());
  EXPECT_TRUE(refused(run(without_btf), 1, "BTF", "CONFIG_DEBUG_INFO_BTF"));
}

TEST_P(EachTool, WorksWithOnlyTheBpfCapabilities) {
  if (read_file("/proc/sys/kernel/perf_event_paranoid").value() == "3\n" &&
      std::string_view(GetParam()) != "syscount") {
    // At Debian's own level, CAP_PERFMON opens no perf event.
    EXPECT_TRUE(refused(run(as_nobody(watching(), {"bpf", "perfmon"})), 1, "perf event",
                        "perf_event_paranoid"));
    return;
  }
  Workload target(volleys());
  Tracer tracer(
      as_nobody(tool(GetParam(), {"-p", target.pid_text(), "--json"}), {"bpf", "perfmon"}));
  target.complete();
  const Outcome outcome = tracer.wait();
  const Json report = Json::parse(outcome.out);
  if (report.has("rows")) {
    EXPECT_GT(report["rows"].sum("count"), 4 * scaled(kVolleys));
    return;
  }
  EXPECT_GT(report["stacks"].sum("value"), 0);
  EXPECT_THAT(outcome.err, HasSubstr("CAP_SYSLOG"));
  // Whether CAP_PERFMON opens another user's mappings depends on the kernel.
  if (outcome.out.find("volley") == std::string::npos) {
    EXPECT_THAT(outcome.err, HasSubstr("CAP_SYS_PTRACE"));
  }
}

TEST(EmptyReport, SaysWhyItMayBeEmpty) {
  const Workload idle(workload("syscalls", {"getppid", "0"}));
  for (const char* name : {"syscount", "profile"}) {
    const Outcome outcome =
        Tracer(tool(name, {"-p", idle.pid_text(), "--duration", "10ms"})).wait();
    EXPECT_THAT(outcome.err, testing::ContainsRegex("\nNo (samples|system call)[^\n]*target"));
  }
}

}  // namespace
}  // namespace tracelet::test
