// The playground: what a request would become. Nothing is sent or stored.

import {call} from './api.js';
import {empty, field, fill, form, h, input, latest, options, problem, prose, tenantField} from './dom.js';
import {short} from './format.js';
import {addedIn, byLayer, colour, isClients, legend, meaning, stack, totalOf} from './layers.js';
import {samples} from './samples.js';

function runRow(run) {
  return h(isClients(run.layer) ? 'div.run' : 'div.run.added', {...colour(run.layer), 'data-layer': run.layer},
    h('span.label', {title: meaning(run.layer)}, h('span', run.layer), !isClients(run.layer) && h('b', '~' + short(run.tokens))),
    h('pre', run.text.replace(/^\n+|\n+$/g, '')));
}

function blockView({name, runs}) {
  const shared = runs.findLastIndex(run => run.shared);
  return h('section.block', h('h3', name), runs.map((run, i) => [runRow(run),
    i === shared && h('p.shared', 'Every conversation shares the prompt up to here')]));
}

function result(setup, outcome, bodyOpen) {
  const layers = byLayer(setup, outcome.tokens);
  return [
    h('header', h('div', h('h2', 'What would be sent'),
      h('p.muted', `Route ${outcome.route} · ${outcome.api}`, outcome.version && [' · prompt ', h('code', outcome.version)])),
    !outcome.bypassed && h('span.aside', `~${short(totalOf(setup, outcome.tokens))} tokens, ~${short(addedIn(layers))} added`)),
    outcome.warning && problem({message: outcome.warning}),
    outcome.bypassed ? empty('Relayed untouched', prose('A `bypass` rule matches this request, so it gets no prompt.'))
      : [stack(layers), legend(layers.map(([layer, size]) => [layer, layer, short(size)])), h('div.blocks', outcome.blocks.map(blockView))],
    h('details.raw', {open: bodyOpen}, h('summary', 'The body, byte for byte'), h('pre', outcome.body)),
  ];
}

export function playground(setup) {
  const route = h('select', {name: 'route'}, options([['', 'As matched'], ...setup.routes.map(name => [name, name])]));
  const api = h('select', {name: 'api'}, options(samples.map((sample, i) => [i, sample.label])));
  const user = input({name: 'user', placeholder: 'None'});
  const [tenant, tenantLabel] = tenantField(setup);
  const path = input({name: 'path', value: samples[0].path});
  const headers = h('textarea.code', {name: 'headers', rows: 3, spellcheck: 'false', placeholder: 'X-Preface-Task: Resolve the ticket'});
  const body = h('textarea.code', {name: 'body', rows: 22, spellcheck: 'false', value: samples[0].body, placeholder: 'Paste a request’s JSON, or leave this empty to see the prompt alone.'});
  const [pane, newest] = [h('section.card.result'), latest()];

  async function preview() {
    const fields = Object.entries({route, user, tenant, path, headers, body}).map(([name, control]) => [name, control.value]);
    const outcome = await newest(call('inspector/preview', {method: 'POST', body: Object.fromEntries(fields)}));
    if (outcome) fill(pane, outcome.reason ? [h('header', h('h2', 'No preview')), problem(outcome.reason)] : result(setup, outcome.value, pane.querySelector('.raw')?.open));
  }

  api.addEventListener('change', () => {
    path.value = samples[api.value].path;
    if (samples.some(sample => sample.body === body.value)) body.value = samples[api.value].body;
  });
  const controls = form('card.trial', preview,
    h('div.pairs', field('API', api), field('Route', route), field('User', user), tenantLabel),
    field('Request', body),
    h('details', h('summary', 'Path and headers'), field('Path', path), field('Headers, one on each line', headers)),
    h('div.actions', h('button.primary', 'Preview'), h('span.muted', h('kbd', 'Ctrl'), ' ', h('kbd', 'Enter'))));
  controls.addEventListener('change', event => event.target.matches('select') && preview());
  controls.addEventListener('keydown', event => event.key === 'Enter' && (event.ctrlKey || event.metaKey) && controls.requestSubmit());

  const heading = h('div.heading.wide', h('h1', 'Playground'), h('p.muted', 'Nothing is sent to the provider, and nothing is stored.'));
  return {node: h('div.playground', heading, controls, pane), open: preview};
}
