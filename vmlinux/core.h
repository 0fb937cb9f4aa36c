// What every BPF source starts with. The files beside this one declare only the kernel fields that
// we read; libbpf finds each field's real offset by its name when the program is loaded.
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#define KERNEL_TYPE __attribute__((preserve_access_index))

#define ENOMEM 12
#define ENOSYS 38
