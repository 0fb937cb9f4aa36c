#!/bin/bash
# Names in each mangling.
set -euo pipefail

nm -Dj "$(g++ -print-file-name=libstdc++.so)" | awk -F@ 'NR % 40 == 0 { printf "%s", $1 >NR }'
printf _ZN4core3fmt5write17h0123456789abcdefE >rust
printf _RINvNtCs1234_4shop4cart5totalFG_RL0_hEuB2_E >rust-v0
