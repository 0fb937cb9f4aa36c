#!/usr/bin/env node
// usage: check-css.js FILE...
// Lints style sheets with CSSTree, as Debian has no stylelint: syntax, unknown properties, values
// that the specifications do not allow, and properties that a rule sets twice.
'use strict';

const fs = require('fs');
const csstree = require('css-tree');

function declarationFault({property, value}) {
  if (property.startsWith('--')) return null;
  // CSSTree cannot tell what these functions give.
  const computed = csstree.find(value, (node) => ['var', 'min', 'max'].includes(node.name));
  return computed ? csstree.lexer.checkPropertyName(property) :
    csstree.lexer.matchProperty(property, value).error;
}

function checkFile(path) {
  const complain = (line, message) => {
    console.error(`${path}:${line}: ${message}`);
    process.exitCode = 1;
  };
  const sheet = csstree.parse(fs.readFileSync(path, 'utf8'), {
    positions: true,
    onParseError: (error) => complain(error.line, error.message),
  });
  for (const block of csstree.findAll(sheet, (node) => node.type === 'Block')) {
    const properties = new Set();
    for (const node of block.children.filter(({type}) => type === 'Declaration')) {
      const {line} = node.loc.start;
      const fault = declarationFault(node);
      if (fault) complain(line, fault.message);
      if (properties.has(node.property)) complain(line, `${node.property} is repeated`);
      properties.add(node.property);
    }
  }
}

process.argv.slice(2).forEach(checkFile);
