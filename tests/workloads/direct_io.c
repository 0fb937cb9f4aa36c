// usage: direct_io FOLDER COUNT BYTES
// Writes, then reads, COUNT blocks of BYTES with O_DIRECT. Its truth is /proc/self/io's.
#include <fcntl.h>
#include <string.h>

#include "laps.h"
#include "workload.h"

static _Alignas(4096) char block[4 << 20];
static int file;
static long block_bytes;

static long io_counter(const char* label) {
  char text[512] = "";
  const int counters = open("/proc/self/io", O_RDONLY);
  must(read(counters, text, sizeof text - 1) > 0, "/proc/self/io");
  close(counters);
  return atol(strstr(text, label) + strlen(label));
}

FRAME static void write_blocks(long count) {
  while (count-- > 0) must(pwrite(file, block, block_bytes, 0) == block_bytes, "pwrite");
}

FRAME static void read_blocks(long count) {
  while (count-- > 0) must(pread(file, block, block_bytes, 0) == block_bytes, "pread");
}

int main(int argc, char** argv) {
  must(argc == 4, "FOLDER COUNT BYTES");
  const long count = atol(argv[2]);
  block_bytes = atol(argv[3]);
  file = open(argv[1], O_TMPFILE | O_RDWR | O_DIRECT, 0600);
  must(file >= 0, argv[1]);
  write_blocks(1);
  const long read_before = io_counter("\nread_bytes: ");
  const long written_before = io_counter("\nwrite_bytes: ");
  ready();
  write_blocks(count);
  const struct laps laps = time_laps(count, read_blocks);
  truth(
      "\"read_bytes\": %ld, \"write_bytes\": %ld, \"events\": %ld, \"elapsed_ns\": %ld, "
      "\"undisturbed_ns\": %ld",
      io_counter("\nread_bytes: ") - read_before, io_counter("\nwrite_bytes: ") - written_before,
      count, laps.elapsed_ns, laps.undisturbed_ns);
  return 0;
}
