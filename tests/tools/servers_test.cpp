// Whole stacks on Debian's own servers, stripped and without frame pointers, under load.
#include "tests/support/servers.h"
#include "tests/support/sanitizers.h"

#include "tests/support/guest.h"
#include "tests/support/stacks.h"
#include "tests/support/tracing.h"

namespace tracelet::test {
namespace {

constexpr const char* kBusyPage = R"(<?php
$rows = [];
for ($i = 0; $i < 300; $i++) $rows[] = ['id' => $i, 'sum' => md5((string)$i)];
usort($rows, fn($a, $b) => strcmp($a['sum'], $b['sum']));
echo json_encode($rows);
)";

// Traces the server with both stack tools, and expects their stacks to pass through these frames.
void expect_whole_server_stacks(const Process& server, const FrameNames& working) {
  const bool is_slow = in_guest() || kSanitized;
  const std::string rate_hz = is_slow ? "249" : "4999";
  const std::string seconds = is_slow ? "3" : "0.7";
  for (const Arguments& command : {tool("profile", {"-F", rate_hz}), tool("offcputime")}) {
    const Outcome outcome = run(command + Arguments{"--json", "--children", "-p", server.pid_text(),
                                                    "--duration", seconds});
    ASSERT_EQ(outcome.status, 0) << outcome;
    const Json report = Json::parse(outcome.out);
    const Stacks stacks(report);
    EXPECT_GE(report["samples"].integer(), 20) << outcome.err;
    // A slow reader falls behind while it builds a large server's tables.
    const double lost = is_slow ? report["lost"].number() : 0;
    EXPECT_LE(lost, 0.25 * report["samples"].number());
    EXPECT_GE(report["complete"].number(), 0.995 * (report["samples"].number() - lost))
        << outcome.err << stacks.through({"[truncated]"});
    EXPECT_GT(stacks.weight(working), 0) << stacks;
  }
}

TEST(Servers, NginxWorkersHaveWholeStacks) {
  const WebStack web(kBusyPage);
  const Process load(web.load("/static.txt", 8));
  expect_whole_server_stacks(web.nginx(),
                             {"main", "ngx_spawn_process", "ngx_process_events_and_timers"});
}

TEST(Servers, PhpFpmWorkersHaveWholeStacks) {
  const WebStack web(kBusyPage);
  const Process load(web.load("/index.php", 4));
  expect_whole_server_stacks(web.php(),
                             {"__libc_start_main", "php_execute_script", "zend_execute"});
}

TEST(Servers, MariaDbThreadsHaveWholeStacks) {
  const MariaDb database;
  database.query(
      "CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t SELECT seq, 0 FROM seq_1_to_2000");
  const Process load(
      database.load("SELECT SUM(CRC32(MD5(id))) FROM t;UPDATE t SET n = n + 1 WHERE id = 7", 4));
  expect_whole_server_stacks(database.server(),
                             {"start_thread", "handle_one_connection", "do_command"});
}

}  // namespace
}  // namespace tracelet::test
