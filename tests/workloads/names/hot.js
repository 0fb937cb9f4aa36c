// Uses the CPU in hotFunction under outerFunction, speaking the protocol of workload.h.
'use strict';
const fs = require('fs');

function hotFunction(seed) {
  for (let turn = 0; turn < 1000000; ++turn) seed = (seed * 31 + turn) | 0;
  return seed;
}

function outerFunction(cpuMs) {
  const start = process.cpuUsage();
  let seed = 0;
  while (process.cpuUsage(start).user < cpuMs * 1000) seed = hotFunction(seed);
  return seed;
}

outerFunction(50);
fs.writeSync(1, 'ready\n');
fs.readSync(0, Buffer.alloc(1));
fs.writeSync(1, `truth {"seed": ${outerFunction(400)}}\n`);
