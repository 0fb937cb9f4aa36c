// Files, their pages in the cache, and their mappings.
#pragma once

#include "vmlinux/containers.h"

#define S_IFMT 0170000
#define S_IFBLK 0060000
#define VM_WRITE 0x2
#define VM_SHARED 0x8
#define RWSEM_WRITER_LOCKED 1
#define RWSEM_READER_SHIFT 8
#define RWSEM_OWNER_FLAGS 7UL

enum pageflags { PG_locked, PG_writeback, PG_uptodate, PG_head, PG_reclaim };
enum { MM_FILEPAGES };

typedef struct {
  __s64 counter;
} KERNEL_TYPE atomic_long_t;

struct rw_semaphore {
  atomic_long_t count;
  atomic_long_t owner;
} KERNEL_TYPE;

struct qstr {
  const unsigned char* name;
} KERNEL_TYPE;

struct dentry {
  struct dentry* d_parent;
  struct qstr d_name;
  struct hlist_node d_alias;
} KERNEL_TYPE;

struct dentry___old {
  union {
    struct hlist_node d_alias;
  } d_u;
} KERNEL_TYPE;

struct super_block {
  __u32 s_dev;
  unsigned long s_magic;
} KERNEL_TYPE;

struct inode {
  unsigned short i_mode;
  struct super_block* i_sb;
  unsigned long i_ino;
  __u32 i_rdev;
  long long i_size;
  __u32 i_generation;
  struct rw_semaphore i_rwsem;
  struct hlist_head i_dentry;
} KERNEL_TYPE;

struct address_space {
  struct inode* host;
  struct xarray i_pages;
  struct rw_semaphore invalidate_lock;  // not in Linux 5.10
  unsigned long nrpages;
} KERNEL_TYPE;

// Its flags are its first word, under a type that has changed.
struct folio {
  struct address_space* mapping;
  unsigned long index;
  unsigned long _flags_1;  // the lowest byte is a large folio's order
} KERNEL_TYPE;

struct folio___old {
  unsigned char _folio_order;
} KERNEL_TYPE;

// What the cache holds before Linux 5.16.
struct page {
  struct address_space* mapping;
  unsigned long index;
  unsigned char compound_order;  // in the second of a huge page
} KERNEL_TYPE;

struct file {
  struct address_space* f_mapping;
  long long f_pos;
  struct inode* f_inode;
  void* private_data;
} KERNEL_TYPE;

struct fdtable {
  unsigned int max_fds;
  struct file** fd;
} KERNEL_TYPE;

struct files_struct {
  struct fdtable* fdt;
} KERNEL_TYPE;

struct kiocb {
  struct file* ki_filp;
  long long ki_pos;
} KERNEL_TYPE;

struct vm_area_struct {
  unsigned long vm_start;
  unsigned long vm_end;
  unsigned long vm_flags;
  unsigned long vm_pgoff;
  struct file* vm_file;
} KERNEL_TYPE;

// Before Linux 6.1 a process's mappings are in a red-black tree.
struct vm_area_struct___old {
  struct rb_node vm_rb;
} KERNEL_TYPE;

struct mm_struct___old {
  struct {
    struct rb_node* rb_node;
  } mm_rb;
} KERNEL_TYPE;

struct vm_fault {
  struct vm_area_struct* vma;
  unsigned long pgoff;
  unsigned long address;
} KERNEL_TYPE;

// Only with CONFIG_TASK_XACCT.
struct task_struct___accounted {
  struct {
    __u64 syscr;
  } ioac;
} KERNEL_TYPE;
