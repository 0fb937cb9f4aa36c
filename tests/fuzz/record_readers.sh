#!/bin/bash
# A small file in each format and encoding.
set -euo pipefail

printf 'app;main;work 12\napp;[truncated];worker 7 1.5\r\n[lost] 3\n' >folded
iconv -t UTF-16 folded >folded-utf16
gzip -nc folded >folded-gzip
printf '%s\n' '# header' 'my app 5/6 [001] 1.000000: 9 cycles:u: ' \
  $'\t  ffffffff81000010 sys_read+0x10 ([kernel.kallsyms])' $'\t  1139 _Z4workv+0x9 (/bin/app)' \
  '  app.c:12' '' '  db 7 1.200000: 1 faults: 2000 [unknown] (/lib/libc.so.6)' >perf-script
gzip -dc "$(dirname "$0")/../data/format-1.pb.gz" >pprof
