// Recent conversations, and the requests of one of them.

import {call} from './api.js';
import {empty, field, fill, form, h, input, latest, options, problem, tenantField, whenChanged} from './dom.js';
import {clock, count, percent, share} from './format.js';
import {barOf, byLayer, legend} from './layers.js';
import {stepRow} from './step.js';

const who = thread => thread.user || (thread.alias ? `User ${thread.alias}` : 'No user');

function listItem(thread, chosen) {
  return h('li', h('a', {href: `#conversations/${thread.id}`, 'data-key': thread.id, 'aria-current': thread.id === chosen && 'true'},
    h('strong', who(thread)), h('time', clock(thread.time)),
    h('small', `${count(thread.requests, 'request')} · ${thread.conversation ?? thread.route}`),
    thread.breaks > 0 ? h('span.chip.is-break', count(thread.breaks, 'break')) : h('span')));
}

// Arrow keys move through the list, so that a long one is no detour for the keyboard.
function walk(event) {
  const item = event.target.closest('li');
  const link = {ArrowDown: item?.nextElementSibling, ArrowUp: item?.previousElementSibling}[event.key]?.querySelector('a');
  if (!link) return;
  event.preventDefault();
  link.focus();
  link.click();
}

function threadView(setup, go) {
  const [head, steps, key] = [h('header'), h('ol.steps'), h('footer')];
  const columns = h('div.columns', {'aria-hidden': 'true'}, h('span', 'Prompt'), ['Tokens', 'Stable', 'Cached'].map(name => h('span.amount', name)));
  // Rows are kept while they are the same, so that what is open stays open.
  let rows = new Map();

  const draw = whenChanged(thread => {
    fill(head, h('div', h('h2', who(thread), thread.conversation && h('span.muted', ` · ${thread.conversation}`)),
      h('p.muted', `Route ${thread.route} · ${thread.api} · ${count(thread.requests, 'request')} · ${percent(share(thread.stable, thread.bytes))} stable`)),
    thread.user && h('button', {'data-key': 'memory', onclick: () => go('memory', {id: thread.user, tenant: thread.tenant ?? ''})}, 'Open memory'));

    const places = new Map(thread.steps.map((step, i) => [step.serial, i])), explained = new Set(), bars = [];
    rows = new Map(thread.steps.map((step, i) => {
      const previous = places.get(step.previous);
      bars[i] = barOf(setup, step, thread.steps[previous], bars[previous]);
      const position = {bar: bars[i], number: i + 1, previous: previous + 1, comparable: step.text && thread.steps[previous]?.text, first: !explained.has(step.cause)};
      explained.add(step.cause);
      const signature = JSON.stringify([step, position]);
      return [signature, rows.get(signature) ?? stepRow(setup, step, position)];
    }));
    steps.style.setProperty('--longest', Math.max(1, ...thread.steps.map(step => step.bytes)));
    fill(steps, [...rows.values()]);
    const used = byLayer(setup, setup.layers.map((_, layer) => thread.steps.filter(step => step.layers[layer] > 0).length));
    fill(key, legend(used.map(([layer]) => [layer, layer])), h('p.muted', h('i.prefix-key'), 'The stable prefix ends at the mark. Grey is the client’s, and colour is what preface added.'));
  });
  return {nodes: [head, columns, steps, key], draw};
}

export function conversations(setup, go) {
  let chosen = '';
  const user = input({name: 'user', type: 'search', placeholder: 'Exact id', oninput: () => user.value || filter()});
  const [tenant, tenantLabel] = tenantField(setup);
  const cause = h('select', {name: 'cause'}, options([['', 'All'], ['any', 'Any break'], ...setup.causes.map(c => [c, c])]));
  const [list, pane, view, newest] = [h('ul.threads', {onkeydown: walk}), h('section.card.thread'), threadView(setup, go), latest()];
  let query = {};

  function filter() {
    query = {user: user.value.trim(), tenant: tenant.value, cause: cause.value};
    chosen = '';
    go('conversations');
  }
  for (const select of [tenant, cause]) select.addEventListener('change', filter);

  const drawList = whenChanged(({threads, more}, id) =>
    fill(list, threads.map(thread => listItem(thread, id)), more > 0 && h('li.muted', `and ${count(more, 'older one')}`)));

  async function load() {
    const found = await call('inspector/conversations', {query});
    const id = chosen || found.threads[0]?.id;
    return {found, id, thread: id && await call(`inspector/conversations/${id}`).catch(error => error)};
  }

  async function refresh() {
    const outcome = await newest(load());
    if (!outcome) return;
    if (outcome.reason) throw outcome.reason;
    const {found, id, thread} = outcome.value;
    chosen = id;
    drawList(found, id);
    if (thread instanceof Error) {
      fill(pane, thread.status === 404 ? empty('This conversation is gone', 'Newer requests have taken its place, or preface has restarted.') : problem(thread));
    } else if (thread) {
      view.draw(thread);
      fill(pane, view.nodes);
    } else {
      fill(pane, query.user || query.cause ? empty('No conversation matches', 'Only the latest requests are kept, and a user’s id must match exactly.')
        : empty('No conversations yet', 'Each request through preface appears here as a bar, with the place where its stable prefix ends.'));
    }
  }

  function open(wanted) {
    if (wanted.cause) {
      [user.value, cause.value, query, chosen] = ['', wanted.cause, {cause: wanted.cause}, ''];
    } else if (/^\d+$/.test(wanted.rest)) {
      chosen = wanted.rest;
    }
  }

  const node = h('div.conversations', h('div.heading.wide', h('h1', 'Conversations')),
    h('aside', form('filters', filter, field('User', user), field('Show', cause), tenantLabel), list), pane);
  return {node, refresh, open};
}
