// One request of a conversation: its bar, its sizes, and its break.

import {call} from './api.js';
import {explain, place} from './causes.js';
import {sideBySide} from './diff.js';
import {fill, h, problem, prose} from './dom.js';
import {clock, percent, share, short, whole} from './format.js';
import {byLayer, legend, stack} from './layers.js';

function details(step, layers) {
  const reported = Object.entries(step.reported).map(([kind, n]) => `${whole(n)} ${kind.replace('_', ' ')}`).join(', ');
  const fact = (name, ...value) => [h('dt', name), h('dd', value)];
  return h('dl.facts',
    fact('Bytes', legend(layers.map(([layer, size]) => [layer, layer, whole(size)]))),
    fact('Stable', `the first ${whole(step.stable)} of ${whole(step.bytes)} bytes`),
    fact('Provider', step.status ? `status ${step.status}; ${reported ? `tokens: ${reported}` : 'no usage reported'}` : 'still answering'),
    fact('Prompt', h('code', step.version)));
}

function comparison(step, {number, previous}) {
  const body = h('div');
  const load = () => call(`inspector/diff/${step.serial}`).then(
    found => fill(body, sideBySide(found, [`Request ${previous}`, `Request ${number}`])), error => fill(body, problem(error)));
  return h('details.compare', {ontoggle: event => event.target.open && load()}, h('summary', `Compare with request ${previous}`), body);
}

// A cause is explained where it first occurs, and only named after that.
function breakNote(setup, step, position) {
  const {title, what, fix} = explain(step.cause);
  const unkept = setup.text ? 'The text of these requests is not kept.' : 'Start preface with `--inspect-text` to see both requests side by side.';
  return h(step.cause === 'expired_extra' ? 'div.break.mild' : 'div.break',
    h('p', h('strong', `${title} ${place(step.at)}`.trim()), ' ', h('code', step.cause)),
    position.first && [h('p', prose(what)), h('p', h('b', 'Fix: '), prose(fix))],
    position.comparable ? comparison(step, position) : position.first && step.previous && h('p.muted', prose(unkept)));
}

// position is {bar, number, previous, comparable, first}, where previous is the number of the request that it was compared with.
export function stepRow(setup, step, position) {
  const layers = byLayer(setup, step.layers), stable = share(step.stable, step.bytes);
  const state = step.cause ? 'break' : step.running ? 'stable' : 'new';
  const failed = step.status >= 400 && h('span.chip.failed', step.status);
  return h('li.step', {'data-state': state},
    h('details',
      h('summary', {'data-key': step.serial},
        h('span.number', position.number), h('time', clock(step.time)),
        h('span.state', h(`span.chip.is-${state}`, state), failed),
        h('span.track', h('span.bar', {'--bytes': step.bytes, '--stable': stable ?? 0}, stack(position.bar),
          h('span.prefix', {role: 'img', 'aria-label': `The stable prefix ends at ${percent(stable)}`}))),
        h('span.amount', '~' + short(step.tokens)), h('span.amount', percent(stable)),
        h('span.amount', percent(share(step.reported.cached, step.reported.input)))),
      details(step, layers)),
    step.cause && breakNote(setup, step, position));
}
