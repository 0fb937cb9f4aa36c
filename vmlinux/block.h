// Block I/O: what is submitted, and the requests that carry it to a disk.
#pragma once

#include "vmlinux/cgroup.h"

#define REQ_OP_MASK 0xff
#define REQ_OP_READ 0
#define REQ_OP_WRITE 1

struct gendisk {
  int major;
  int first_minor;
} KERNEL_TYPE;

struct block_device {
  struct gendisk* bd_disk;
} KERNEL_TYPE;

struct blkcg {
  struct cgroup_subsys_state css;
} KERNEL_TYPE;

struct blkcg_gq {
  struct blkcg* blkcg;
} KERNEL_TYPE;

struct bio_vec {
  struct page* bv_page;
} KERNEL_TYPE;

struct bvec_iter {
  unsigned int bi_size;
} KERNEL_TYPE;

struct bio {
  struct bio* bi_next;
  struct block_device* bi_bdev;
  unsigned int bi_opf;
  struct bvec_iter bi_iter;
  struct bio_vec* bi_io_vec;
  struct blkcg_gq* bi_blkg;  // only with CONFIG_BLK_CGROUP
} KERNEL_TYPE;

struct bio___old {
  struct gendisk* bi_disk;  // before Linux 5.12
} KERNEL_TYPE;

struct request_queue {};  // CO-RE matches it only as a whole type

// This tracepoint left in Linux 5.11, when its neighbours lost their leading arguments.
typedef void (*btf_trace_block_sleeprq)(void*, struct request_queue*, struct bio*, int);

struct request {
  struct bio* bio;
} KERNEL_TYPE;
