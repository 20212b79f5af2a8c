// Two texts side by side.

import {h} from './dom.js';
import {count} from './format.js';

const context = 3; // equal lines shown around a change
const lookAhead = 200; // lines searched for the end of a change
const maxRows = 300;

// align pairs the lines of two texts as {a, b, same}, where a and b are line numbers or absent.
function align(before, after) {
  const rows = [];
  for (let a = 0, b = 0; a < before.length || b < after.length;) {
    if (before[a] === after[b]) {
      rows.push({a: a++, b: b++, same: true});
      continue;
    }
    const [gone, come] = nextMatch(before, after, a, b);
    for (let i = 0; i < Math.max(gone, come); i++) rows.push({a: i < gone ? a + i : undefined, b: i < come ? b + i : undefined});
    a += gone;
    b += come;
  }
  return rows;
}

// nextMatch returns the fewest lines to skip on each side to reach an equal line that is not blank.
function nextMatch(before, after, a, b) {
  for (let skipped = 1; skipped < lookAhead; skipped++) {
    for (let gone = 0; gone <= skipped; gone++) {
      if (before[a + gone] && before[a + gone] === after[b + skipped - gone]) return [gone, skipped - gone];
    }
  }
  return [before.length - a, after.length - b];
}

// marked returns a line with the stretch that differs from the other marked, and long equal ends cut short.
function marked(line, other, tag) {
  const [own, theirs] = [[...line], [...other ?? '']];
  const shortest = Math.min(own.length, theirs.length), margin = 160;
  let head = 0, tail = 0;
  while (head < shortest && own[head] === theirs[head]) head++;
  while (tail < shortest - head && own.at(-1 - tail) === theirs.at(-1 - tail)) tail++;
  const end = own.length - tail, cut = (from, to) => own.slice(from, to).join('');
  return [head > margin && '…', cut(Math.max(0, head - margin), head), end > head && h(tag, cut(head, end)), cut(end, end + margin), tail > margin && '…'];
}

export function sideBySide({before, after}, [beforeTitle, afterTitle]) {
  if (!before && !after) return h('p.muted', 'The texts are the same. The difference is in how they are divided into parts, or in history that the provider holds.');
  const [was, is] = [before, after].map(side => side ? side.text.split('\n') : []);
  const rows = align(was, is), shown = [];
  let skipped = 0;
  const fold = () => {
    if (skipped > 0) shown.push(h('tr.fold', h('td', {colspan: 2}, count(skipped, 'more line'))));
    skipped = 0;
  };
  rows.forEach(({a, b, same}, i) => {
    if (shown.length >= maxRows || rows.slice(Math.max(0, i - context), i + context + 1).every(row => row.same)) {
      skipped++;
      return;
    }
    fold();
    const cell = (line, other, tag) => same ? h('td', line.length > 400 ? line.slice(0, 400).toWellFormed() + '…' : line)
      : line === undefined ? h('td.absent') : h(`td.${tag}`, marked(line, other, tag));
    shown.push(h('tr', cell(was[a], is[b], 'del'), cell(is[b], was[a], 'ins')));
  });
  fold();
  const head = (title, side) => h('th', {scope: 'col'}, `${title} · ${side ? side.name : 'not there'}`);
  return h('table.diff', h('thead', h('tr', head(beforeTitle, before), head(afterTitle, after))), h('tbody', shown));
}
