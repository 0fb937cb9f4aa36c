# One program, laid out by each linker and in each way of linking.
add_workload(burn_bfd SOURCES ../burn.c LINK -fuse-ld=bfd)
add_workload(burn_gold SOURCES ../burn.c LINK -fuse-ld=gold)
add_workload(burn_lld SOURCES ../burn.c LINK -fuse-ld=lld -B/usr/lib/llvm-16/bin)
add_workload(burn_no_pie SOURCES ../burn.c COMPILE -fno-pie LINK -fuse-ld=bfd -no-pie)
add_workload(burn_static SOURCES ../burn.c LINK -fuse-ld=bfd -static)

# With the lines that annotation shows.
add_workload(burn_with_lines SOURCES ../burn.c COMPILE -g)
