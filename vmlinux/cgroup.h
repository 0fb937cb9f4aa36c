// Control groups, and a task's place in each hierarchy.
#pragma once

#include "vmlinux/task.h"

enum cgroup_subsys_id { cpu_cgrp_id };

struct list_head {
  struct list_head* next;
} KERNEL_TYPE;

struct kernfs_node {
  __u64 id;
} KERNEL_TYPE;

struct cgroup_root {
  int hierarchy_id;
} KERNEL_TYPE;

struct cgroup_subsys_state {
  struct cgroup* cgroup;
  struct cgroup_subsys_state* parent;
} KERNEL_TYPE;

struct cgroup {
  struct cgroup_subsys_state self;
  struct kernfs_node* kn;
  struct cgroup_root* root;
} KERNEL_TYPE;

struct css_set {
  struct cgroup_subsys_state* subsys[1];
  struct cgroup* dfl_cgrp;
  struct list_head cgrp_links;
} KERNEL_TYPE;

struct cgrp_cset_link {
  struct cgroup* cgrp;
  struct list_head cgrp_link;
} KERNEL_TYPE;
