// merged_io FOLDER: submits direct reads of neighbouring pages at once, in rising and then in
// falling order, so that the block layer joins them at the back and at the front of a request.
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <stdint.h>
#include <sys/syscall.h>

#include "workload.h"

enum { kPageBytes = 4096, kPages = 8 };

static _Alignas(kPageBytes) char pages[kPages][kPageBytes];

FRAME static void read_together(aio_context_t context, int file, int is_falling) {
  struct iocb reads[kPages];
  struct iocb* order[kPages];
  for (long page = 0; page < kPages; ++page) {
    reads[page] = (struct iocb){.aio_lio_opcode = IOCB_CMD_PREAD,
                                .aio_fildes = file,
                                .aio_buf = (uintptr_t)pages[page],
                                .aio_nbytes = kPageBytes,
                                .aio_offset = page * kPageBytes};
    order[is_falling ? kPages - 1 - page : page] = &reads[page];
  }
  struct io_event ends[kPages];
  must(syscall(SYS_io_submit, context, kPages, order) == kPages, "io_submit");
  must(syscall(SYS_io_getevents, context, kPages, kPages, ends, NULL) == kPages, "io_getevents");
}

int main(int argc, char** argv) {
  must(argc == 2, "FOLDER");
  const int file = open(argv[1], O_TMPFILE | O_RDWR | O_DIRECT, 0600);
  must(file >= 0, argv[1]);
  must(write(file, pages, sizeof pages) == sizeof pages, "write");
  aio_context_t context = 0;
  must(syscall(SYS_io_setup, kPages, &context) == 0, "io_setup");
  ready();
  read_together(context, file, 0);
  read_together(context, file, 1);
  truth("\"read_bytes\": %zu", 2 * sizeof pages);
  return 0;
}
