// What differs between the two builds of every program. See docs/kernels.md.
//
// The usual build follows the typed pointers of Linux 6.1 and later. In the portable one, for older
// kernels and those without BTF, a kernel pointer is only a number, and a helper reads through it.
// One skeleton opens either, so every global has an initialiser: that fixes their order.
#pragma once

#include "bpf/lib/kernel_word.bpf.h"

// TRACEPOINT(name)    The section of a program that is attached to this tracepoint.
// FIELD(p, a, b)      p->a->b in the kernel's memory; 0 if it cannot be read.
// BITFIELD(p, a)      p->a, whatever its width is in this kernel.
// POINTER_AT(p, i)    p[i] in a kernel array of pointers.
// REPEAT(n, most, step, state)
//                     Calls step(0, state), step(1, state)... n times, or until it returns 1. The
//                     portable build inlines it, verifies every turn, and stops after `most`.
// VERIFIED_ONCE       Makes a function that takes pointers global, where the kernel allows that.
// REFERENCE(type)     How a function that must be global in both builds takes a map's value: by
//                     pointer, or by key. KEEP_KEY() leaves the key in the value's `key`,
//                     REFERENCE_TO() makes the argument, and REFERENT() gives the pointer or null.
// REPEAT_ON(n, most, step, value)
//                     REPEAT() for a long loop, whose state is a map's value and whose `step` takes
//                     a pointer to a pointer to it. SHARED_STEP(step, map) has it verified once.
// LOOP_BODY           Makes a function global only where REPEAT() would have it verified each turn.

// A program whose kprobes follow pointers defines FIELDS_ARE_PROBED first: theirs are never typed.
#if TRACELET_PORTABLE || defined(FIELDS_ARE_PROBED)
#define FIELD(pointer, ...)              \
  ({                                     \
    const __auto_type from_ = (pointer); \
    BPF_CORE_READ(from_, __VA_ARGS__);   \
  })
#else
#define FIELD(pointer, ...) ___arrow((pointer), __VA_ARGS__)
#endif

#if TRACELET_PORTABLE

#include "bpf/lib/portable.h"

// In a section of its own, so that the others are laid out as in the usual build.
struct portable_state portable SEC(".data.portable");

#define TRACEPOINT(name) SEC("raw_tp/" #name)
#define BITFIELD(pointer, field) BPF_CORE_READ_BITFIELD_PROBED(pointer, field)
#define POINTER_AT(array, index) ((__typeof__(*(array)))word_at((array) + (index)))
#define REPEAT(count, most, step, state)                                                  \
  _Pragma("nounroll") for (__u32 turn_ = 0; turn_ < (most) && turn_ < (count); ++turn_) { \
    if (step(turn_, state)) break;                                                        \
  }
#define VERIFIED_ONCE static __noinline __attribute__((unused))
#define REFERENCE(type) __u64
#define KEEP_KEY(value, its_key) ((value)->key = (__u64)(its_key))
#define REFERENCE_TO(value) ((value)->key)
#define REFERENT(map, reference) bpf_map_lookup_elem(map, &(reference))
#define LOOP_BODY __noinline
#define SHARED_STEP(step, map)                             \
  __noinline int step##_by_key(__u32 turn, __u64 key) {    \
    barrier_var(turn); /* or a caller need not set it */   \
    __typeof__((map).value) value = REFERENT(&(map), key); \
    return value ? step(turn, &value) : 1;                 \
  }
#define REPEAT_ON(count, most, step, value) REPEAT(count, most, step##_by_key, (value)->key)

#else

#define TRACEPOINT(name) SEC("tp_btf/" #name)
#define BITFIELD(pointer, field) BPF_CORE_READ_BITFIELD(pointer, field)
#define POINTER_AT(array, index) (array)[index]
#define REPEAT(count, most, step, state) bpf_loop(count, step, state, 0)
#define VERIFIED_ONCE __noinline
#define REFERENCE(type) type*
#define KEEP_KEY(value, its_key) ((void)0)
#define REFERENCE_TO(value) (value)
#define REFERENT(map, reference) (reference)
#define LOOP_BODY static __always_inline
#define SHARED_STEP(step, map)
#define REPEAT_ON(count, most, step, value) \
  ({                                        \
    __auto_type argument_ = (value);        \
    bpf_loop(count, step, &argument_, 0);   \
  })

#endif
