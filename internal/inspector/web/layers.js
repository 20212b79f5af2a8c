// The layers of a prompt, in the order of the built-in template. base.css has their colours.

import {h} from './dom.js';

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

export const swatch = name => h('i.swatch', colour(name));

// legend takes [name, label] pairs, with a figure as the third if there is one.
export function legend(entries) {
  return h('ul.legend', entries.map(([name, label, figure]) => h('li', {title: meaning(name)}, swatch(name), label, figure && h('b', figure))));
}

export const stack = layers => h('span.stack', layers.map(([layer, size]) => h('i', {...colour(layer), '--size': size, 'data-layer': layer, title: `${layer}: ${meaning(layer)}`})));
