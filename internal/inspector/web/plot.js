// A plot over time, of lines or of stacked columns, that the pointer and the arrow keys can read.

import {fill, h} from './dom.js';
import {clock} from './format.js';
import {colour, swatch} from './layers.js';

// roundUp returns a top for the axis whose half is a round number too.
function roundUp(n) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(n, 10)) - 1);
  return [2, 4, 6, 10, 12, 16, 20, 30, 40, 60, 80, 100].map(step => step * unit).find(top => top >= n);
}

// line joins the points that have a value, and puts a dot on each.
function line({name, values}, top) {
  const points = values.flatMap((value, i) => value === null ? [] : [`${i + 0.5} ${1 - value / top}`]);
  return h('svg', {viewBox: `0 0 ${values.length} 1`, preserveAspectRatio: 'none', ...colour(name)},
    points.length > 0 && [h('path.line', {d: 'M' + points.join('L')}), h('path.dots', {d: points.map(p => `M${p}h0`).join('')})]);
}

export function plot({label, lines = false, format}) {
  const [marks, scale, span] = [h('div.marks'), h('div.scale'), h('div.span')];
  const tip = h('div.tip', {hidden: true, 'aria-live': 'polite'});
  let times = [], series = [], cursor = null;

  function point(at) {
    cursor = at === null ? null : Math.max(0, Math.min(times.length - 1, at));
    area.classList.toggle('pointed', cursor !== null);
    tip.hidden = cursor === null;
    if (cursor === null) return;
    area.style.setProperty('--at', (cursor + 0.5) / times.length);
    tip.classList.toggle('before', cursor > times.length / 2);
    const rows = series.filter(s => lines ? s.values[cursor] !== null : s.values[cursor] > 0);
    fill(tip, h('time', clock(times[cursor])), rows.length === 0 && h('div', 'None'),
      rows.map(s => h('div', swatch(s.name), s.label, h('b', format(s.values[cursor])))));
  }

  const area = h('div.area', {
    tabindex: 0, role: 'group', 'aria-label': `${label}. The arrow keys read its values.`,
    onpointermove: event => point(Math.floor((event.clientX - area.getBoundingClientRect().left) / area.clientWidth * times.length)),
    onpointerleave: () => point(null),
    onfocus: () => point(cursor ?? times.length - 1),
    onblur: () => point(null),
    onkeydown: event => {
      const to = {ArrowLeft: cursor - 1, ArrowRight: cursor + 1, Home: 0, End: Infinity}[event.key];
      if (to === undefined) return;
      event.preventDefault();
      point(to);
    },
  }, marks, tip);

  // Each series is {name, label, values}. Lines are shares, and have null where there is none.
  function draw(newTimes, newSeries) {
    [times, series] = [newTimes, newSeries];
    const top = lines ? 1 : roundUp(Math.max(...times.map((_, i) => series.reduce((n, s) => n + s.values[i], 0))));
    fill(scale, [top, top / 2, 0].map(n => h('span', format(n))));
    fill(span, h('span', clock(times[0])), h('span', clock(times[times.length >> 1])), h('span', 'now'));
    fill(marks, lines ? series.map(s => line(s, top)) : times.map((_, i) =>
      h('div.column', series.map(s => s.values[i] > 0 && h('i', {...colour(s.name), '--size': s.values[i] / top})))));
    point(cursor);
  }
  return {node: h('div.plot', scale, area, span), draw};
}
