// The kernel's lists and trees.
#pragma once

#include "vmlinux/core.h"

#define XA_CHUNK_SHIFT 6
#define XA_CHUNK_SIZE 64

struct xa_node {
  unsigned char shift;
  void* slots[XA_CHUNK_SIZE];
} KERNEL_TYPE;

struct xarray {
  void* xa_head;
} KERNEL_TYPE;

struct hlist_node {
  struct hlist_node* next;
} KERNEL_TYPE;

struct hlist_head {
  struct hlist_node* first;
} KERNEL_TYPE;

struct rb_node {
  unsigned long __rb_parent_color;
  struct rb_node* rb_right;
  struct rb_node* rb_left;
} KERNEL_TYPE;
