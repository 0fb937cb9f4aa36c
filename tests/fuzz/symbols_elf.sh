#!/bin/bash
# Small ELF files that between them have every table that is read.
set -euo pipefail

cat >source.c <<'END'
int far(int);
static inline __attribute__((always_inline)) int inner(int x) { return far(x) + 1; }
int outer(int x) { return inner(x) * inner(x + 1); }
END
small=(-O2 -g -shared -fPIC -nostdlib '-Wl,--build-id,-z,noseparate-code,-z,norelro' source.c)
gcc "${small[@]}" -o gcc
gcc "${small[@]}" -gdwarf-4 -gz -o zlib
gcc "${small[@]}" -m32 -o narrow
clang-16 "${small[@]}" -o clang
objcopy --compress-debug-sections=zstd gcc zstd
objcopy --only-keep-debug gcc debug
xz -k debug
objcopy -S --add-gnu-debuglink=debug --add-section .gnu_debugdata=debug.xz gcc stripped

# A Go 1.18 pclntab of one function: header, name, unit, file, values, index and record.
python3 - >table <<'END'
import struct, sys
header = struct.pack("<I4B8Q", 0xfffffff0, 0, 0, 1, 8, 1, 1, 0, 72, 80, 84, 92, 96)
parts = b"main.f\0\0" + bytes(4) + b"main.go\0" + bytes([0, 2, 64, 0])
index = struct.pack("<4I9I", 0, 16, 64, 0, 0, 0, 0, 0, 0, 1, 1, 0, 0)
sys.stdout.buffer.write(header + parts + index)
END
objcopy -S --add-section .gopclntab=table gcc go
rm source.c debug.xz table
