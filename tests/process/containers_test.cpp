// The runtimes' cgroup names and state files, laid out in plain folders as each runtime does.
#include "process/containers.h"

#include <gmock/gmock.h>

#include <filesystem>

#include "base/error.h"
#include "tests/support/paths.h"

namespace tracelet::test {
namespace {

const std::string kLongId = "3f4e8a1b2c9d" + std::string(52, '7');
const std::string kOtherId = "3f4e0000aaaa" + std::string(52, '1');

struct FakeNode {
  void add_cgroup(const std::string& path) const {
    std::filesystem::create_directories(hierarchy.mount_point + path);
  }
  void add_file(const std::string& path, const std::string& contents) const {
    std::filesystem::create_directories(std::filesystem::path(root / path).parent_path());
    root.write(path, contents);
  }
  Container find(const std::string& wanted) const {
    return find_container(wanted, {hierarchy}, RuntimeState(root.path()));
  }
  std::string refusal(const std::string& wanted) const {
    try {
      return "found " + find(wanted).id;
    } catch (const Error& error) {
      return error.what();
    }
  }

  ScratchFolder root;
  Hierarchy hierarchy{.mount_point = root / "cgroup"};
};

TEST(ContainerCgroups, OfEachRuntimeAreKnownUnderBothDrivers) {
  const std::string pod = "/kubepods/burstable/pod0d1c-77";
  const std::string slice =
      "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod0d1c_77.slice";
  for (const std::string& path : {
           "/docker/" + kLongId,
           "/system.slice/docker-" + kLongId + ".scope",
           "/default/" + kLongId,
           "/system.slice/nerdctl-" + kLongId + ".scope",
           "/libpod_parent/libpod-" + kLongId,
           "/machine.slice/libpod-" + kLongId + ".scope",
           "/user.slice/user-1000.slice/user@1000.service/user.slice/libpod-" + kLongId + ".scope",
           pod + "/" + kLongId,
           pod + "/crio-" + kLongId,
           slice + "/cri-containerd-" + kLongId + ".scope",
           slice + "/crio-" + kLongId + ".scope",
           slice + "/docker-" + kLongId + ".scope",
           "/system.slice/containerd.service/kubepods-pod0d1c_77.slice:cri-containerd:" + kLongId,
       }) {
    const FakeNode node;
    node.add_cgroup(path + "/container");
    node.add_cgroup(slice + "/crio-conmon-" + kLongId + ".scope");
    node.add_cgroup("/machine.slice/libpod-conmon-" + kLongId + ".scope");
    node.add_cgroup("/system.slice/run-docker-" + kLongId + ".mount");
    EXPECT_EQ(node.find("3f4e").cgroup.path, path);
    EXPECT_EQ(node.find("containerd://" + kLongId).label(), "3f4e8a1b2c9d");
    const Cgroup inner = find_cgroup(path + "/container", {node.hierarchy});
    EXPECT_EQ(container_holding(inner, RuntimeState(node.root.path())).value_or(Container()).id,
              kLongId);
  }
}

TEST(ContainerNames, ComeFromEachRuntimesStateFiles) {
  struct Case {
    std::string file, contents, wanted, label;
  };
  const std::string tasks = "run/containerd/io.containerd.runtime.v2.task/";
  const std::string store = "var/lib/containers/storage/overlay-containers/";
  const std::string listed = R"([{"id": ")" + kLongId + R"(", "names": [")";
  for (const Case& known : std::vector<Case>{
           {"var/lib/docker/containers/" + kLongId + "/config.v2.json", R"({"Name": "/web"})",
            "web", "web"},
           {store + "containers.json", listed + R"(web"]}])", "web", "web"},
           {store + "volatile-containers.json", listed + R"(k8s_app_shop-1_prod_0d1c_0"]}])",
            "shop-1/app", "prod/shop-1/app"},
           {tasks + "default/" + kLongId + "/config.json",
            R"({"annotations": {"nerdctl/name": "web"}})", "web", "web"},
           {tasks + "k8s.io/" + kLongId + "/config.json",
            R"({"annotations": {"io.kubernetes.cri.container-name": "app",
                "io.kubernetes.cri.sandbox-name": "shop-1",
                "io.kubernetes.cri.sandbox-namespace": "prod"}})",
            "shop-1", "prod/shop-1/app"},
           {"var/log/containers/shop-1_prod_my-app-" + kLongId + ".log", "", "my-app",
            "prod/shop-1/my-app"},
       }) {
    const FakeNode node;
    node.add_cgroup("/x/" + kLongId);
    node.add_cgroup("/x/" + kOtherId);
    node.add_file(known.file, known.contents);
    EXPECT_EQ(node.find(known.wanted).label(), known.label) << known.file;
    EXPECT_EQ(node.refusal("3f4e"),
              "'3f4e' matches 2 containers: 3f4e0000aaaa, 3f4e8a1b2c9d (" + known.label + ")");
  }
}

TEST(ContainerNames, OfRuncAndCrunMayBeAnyWord) {
  const FakeNode node;
  for (const char* path : {"/default/redis", "/default/redis2", "/jobs/a"}) node.add_cgroup(path);
  node.add_file("run/containerd/runc/default/redis/state.json",
                R"({"cgroup_paths": {"": "/sys/fs/cgroup/default/redis"}})");
  node.add_file("run/runc/redis2/state.json",
                R"({"cgroup_paths": {"cpu": "/sys/fs/cgroup/cpu,cpuacct/default/redis2"}})");
  node.add_file("run/crun/job/status", R"({"cgroup-path": "/jobs/a"})");
  EXPECT_EQ(node.find("redis").cgroup.path, "/default/redis");
  EXPECT_EQ(node.find("redis2").cgroup.path, "/default/redis2");
  EXPECT_EQ(node.find("job").cgroup.path, "/jobs/a");
}

TEST(ContainerNames, SurviveBrokenStateFiles) {
  const FakeNode node;
  node.add_cgroup("/docker/" + kLongId);
  for (const char* junk :
       {"", "{", "7", R"({"Name": 7, "cgroup_paths": []})", R"([7, {"names": [7]}])"}) {
    node.add_file("var/lib/docker/containers/" + kLongId + "/config.v2.json", junk);
    node.add_file("var/lib/containers/storage/vfs-containers/containers.json", junk);
    node.add_file("run/runc/a/state.json", junk);
    node.add_file("etc/docker/daemon.json", junk);
    EXPECT_EQ(node.find("3f").label(), "3f4e8a1b2c9d");
  }
}

TEST(Units, AreTheSystemsBeforeAUsersAndNeverAGuess) {
  const FakeNode node;
  node.add_cgroup("/system.slice/dbus.service");
  for (const std::string user : {"/user.slice/user-1.slice", "/user.slice/user-2.slice"}) {
    node.add_cgroup(user + "/dbus.service");
    node.add_cgroup(user + "/pipewire.service");
  }
  EXPECT_EQ(find_unit("dbus", {node.hierarchy}).path, "/system.slice/dbus.service");
  EXPECT_EQ(find_unit("user-2.slice", {node.hierarchy}).path, "/user.slice/user-2.slice");
  EXPECT_THROW(find_unit("pipewire", {node.hierarchy}), Error);
}

const std::string kHybridMounts =
    "30 25 0:26 / /sys/fs/cgroup/unified rw shared:5 - cgroup2 cgroup2 rw\n"
    "31 25 0:27 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
    "32 25 0:28 /docker/a /my\\040cpu rw master:7 - cgroup cgroup rw,cpu,cpuacct\n";
const std::string kHybridMemberships = "4:cpuset:/\n3:cpu,cpuacct:/docker/a\n2:memory:/\n0::/\n";

TEST(Hierarchies, PutTheCpuControllerFirstAndLeaveOutTheUnmounted) {
  const std::vector<Hierarchy> found = parse_hierarchies(kHybridMounts, kHybridMemberships);
  ASSERT_EQ(found.size(), 3U);
  EXPECT_EQ(found[0].number, 3U);
  EXPECT_EQ(found[0].mount_point, "/my cpu");
  EXPECT_EQ(found[0].mounted_path, "/docker/a");
  EXPECT_TRUE(found[1].is_unified());
}

TEST(Hierarchies, AreReadFromAnyPieceOfTheTables) {
  for (size_t cut = 0; cut < kHybridMounts.size(); ++cut) {
    const std::string memberships = kHybridMemberships.substr(cut % kHybridMemberships.size());
    EXPECT_LE(parse_hierarchies(kHybridMounts.substr(0, cut), memberships).size(), 3U);
    EXPECT_LE(parse_hierarchies(kHybridMounts.substr(cut), kHybridMemberships).size(), 3U);
  }
}

}  // namespace
}  // namespace tracelet::test
