// Sums the bytes of block I/O by the stack that submits it.
#include "bpf/lib/bio.bpf.h"
#include "bpf/lib/stack.bpf.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

static __always_inline int count_submission(void* hook, struct bio* bio) {
  if (bio->bi_iter.bi_size && is_traced_bio(bpf_get_current_task_btf(), bio)) {
    count_current_stack(hook, CONTEXT_TASK, operation_of(bio), bio->bi_iter.bi_size);
  }
  return 0;
}

SEC("tp_btf/block_getrq")
int BPF_PROG(request_started, struct bio* bio) { return count_submission(ctx, bio); }

SEC("tp_btf/block_bio_backmerge")
int BPF_PROG(bio_appended, struct bio* bio) { return count_submission(ctx, bio); }

SEC("tp_btf/block_bio_frontmerge")
int BPF_PROG(bio_prepended, struct bio* bio) { return count_submission(ctx, bio); }
