// The layers of a prompt, in the order of the built-in template. base.css has their colours.

import {h} from './dom.js';
import {sum} from './format.js';

const meanings = new Map(Object.entries({
  tool_definitions: 'The client’s tools',
  role: 'Role and red lines',
  tools: 'Tool rules',
  data_rule: 'The rule for marked text',
  template: 'The template’s own text',
  vars: 'Template variables',
  client: 'The client’s system text',
  profile: 'The user’s profile',
  episodes: 'Recalled episodes',
  summary: 'The conversation’s summary',
  output: 'Output rules',
  task: 'The task',
  priority: 'The closing priority line',
  messages: 'The client’s messages',
  markers: 'Markers around tool results',
  note: 'Notes at the end of user messages',
}));

export const meaning = layer => meanings.get(layer);
export const isClients = layer => ['tool_definitions', 'client', 'messages'].includes(layer);
export const colour = layer => ({'--colour': `var(--${layer})`});

// byLayer turns a list in the server's order into [layer, size] pairs in the prompt's, without empty layers.
export function byLayer(setup, sizes) {
  return [...meanings.keys()].map(layer => [layer, sizes[setup.layers.indexOf(layer)]]).filter(([, size]) => size > 0);
}

export const totalOf = (setup, sizes) => sizes[setup.layers.indexOf('total')];
export const addedIn = layers => sum(layers.map(([layer, size]) => isClients(layer) ? 0 : size));

const inHistory = ['messages', 'markers', 'note'];
const maxRuns = 30;

// barOf returns a request's [layer, bytes] runs. Only each layer's sum is known, but where
// the history is that of the request before and more, the growth shows what came in which turn.
export function barOf(setup, step, before, barBefore) {
  const sums = byLayer(setup, step.layers);
  const extended = before && (step.cause ? !step.at.startsWith('messages') && step.cause !== 'compaction' : step.stable >= before.bytes);
  const growth = extended ? setup.layers.map((layer, i) => inHistory.includes(layer) ? step.layers[i] - before.layers[i] : 0) : [-1];
  if (growth.some(n => n < 0)) return sums;
  const history = [...barBefore.filter(([layer]) => inHistory.includes(layer)), ...byLayer(setup, growth)];
  const old = history.splice(0, Math.max(0, history.length - maxRuns));
  const merged = byLayer(setup, setup.layers.map(name => sum(old.map(([layer, size]) => layer === name ? size : 0))));
  return [...sums.filter(([layer]) => !inHistory.includes(layer)), ...merged, ...history];
}

export const swatch = name => h('i.swatch', colour(name));

// legend takes [name, label] pairs, with a figure as the third if there is one.
export function legend(entries) {
  return h('ul.legend', entries.map(([name, label, figure]) => h('li', {title: meaning(name)}, swatch(name), label, figure && h('b', figure))));
}

export const stack = layers => h('span.stack', layers.map(([layer, size]) => h('i', {...colour(layer), '--size': size, 'data-layer': layer, title: `${layer}: ${meaning(layer)}`})));
