// A library for plugin_host. The build names its function, through WORK.
#include "../workload.h"

FRAME static void WORK(long cpu_ms) { spin_ms(cpu_ms); }

FRAME void run_plugin(long cpu_ms) { WORK(cpu_ms); }
