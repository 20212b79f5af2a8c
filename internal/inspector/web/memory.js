// A user's memory, through the admin API.

import {callUser} from './api.js';
import {card, empty, field, fill, form, h, input, latest, problem, prose, tenantField} from './dom.js';
import {count, day} from './format.js';

const pageSize = 50;

// confirmed asks before something that cannot be undone.
function confirmed(question, words, verb) {
  return new Promise(resolve => {
    const dialog = h('dialog', {'aria-label': question, onclose: () => { dialog.remove(); resolve(dialog.returnValue === 'yes'); }},
      h('h2', question), h('p', words),
      h('div.actions', h('button', {onclick: () => dialog.close()}, 'Cancel'), h('button.primary.danger', {onclick: () => dialog.close('yes')}, verb)));
    document.body.append(dialog);
    dialog.showModal();
  });
}

// attempt runs a change. If it fails, the reason is shown in slot and what was typed stays.
const attempt = (slot, change) => change().then(() => fill(slot), error => fill(slot, problem(error)));

// entry is a remembered text that can be corrected in place, or deleted.
function entry({key, name, label, text, save, remove}) {
  const [node, slot] = [h('li.entry'), h('div.wide')];
  const erase = async () => await confirmed(`Delete ${name}?`, [h('q', text), 'Its copies in running conversations go too.'], 'Delete') && attempt(slot, remove);
  const show = () => fill(node, h('div.about', label), h('p.text', text), h('div.actions',
    h('button.quiet.edit', {'data-key': key, 'aria-label': `Correct ${name}`, onclick: edit}, 'Correct'),
    h('button.quiet.danger', {'aria-label': `Delete ${name}`, onclick: erase}, 'Delete')), slot);
  function edit() {
    const box = h('textarea', {rows: 2, required: true, value: text, 'aria-label': name, 'data-key': key, onkeydown: event => {
      if (event.isComposing) return; // the keys are the input method's
      if (event.key === 'Escape') show();
      if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) box.form.requestSubmit();
    }});
    fill(node, h('div.about', label), form('editor.wide', () => attempt(slot, () => save(box.value)), box, h('div.actions',
      h('button.primary', {'data-key': key}, 'Save'), h('button', {type: 'button', 'data-key': key, onclick: show}, 'Cancel'))), slot);
    box.focus();
  }
  show();
  return node;
}

function adder(inputs, add) {
  const slot = h('div');
  const node = form('adder', () => attempt(slot, async () => {
    await add(...inputs.map(control => control.value));
    node.reset();
    inputs[0].focus();
  }), inputs, h('button', 'Add'));
  return [node, slot];
}

// userView returns its nodes once the user's memory is loaded.
async function userView(user) {
  const [facts, episodes, summary, copies, slot] = [h('ul.entries.profile'), h('ul.entries.episodes'), h('p.muted'), h('div.wide'), h('div.wide')];
  const search = input({name: 'q', type: 'search', placeholder: 'Search, as recall would', 'aria-label': 'Search the episodes', oninput: () => search.value || attempt(slot, load)});
  let limit = pageSize;

  const change = async (method, segments, body) => {
    await callUser(user, segments, {method, body});
    await load();
  };
  const setFact = (key, value) => change('PUT', ['profile', key], {value});
  const putEpisode = episode => change('POST', ['episodes'], {episodes: [episode]});

  function drawEpisodes(list, searched) {
    fill(episodes, list.slice(0, limit).map(({score, ...episode}) => entry({
      key: `episode ${episode.id}`, name: 'this episode', text: episode.text,
      label: [episode.time && day(episode.time), episode.speaker, episode.conversation, searched && `score ${score.toFixed(2)}`].filter(Boolean).join(' · '),
      save: text => putEpisode({...episode, text}), remove: () => change('DELETE', ['episodes', episode.id]),
    })),
    list.length > limit && h('li', h('button', {'data-key': 'more', onclick: () => { limit += pageSize; drawEpisodes(list, searched); }}, `Show more of ${count(list.length, 'episode')}`)),
    list.length === 0 && h('li', searched ? empty('Nothing would be recalled', 'No episode is relevant to these words.')
      : empty('No episodes', prose('They come from the API, or from conversations as `memory.capture` allows.'))));
  }

  async function load() {
    const q = search.value.trim();
    const [held, hits] = await Promise.all([callUser(user, []), q && callUser(user, ['recall'], {query: {q}})]);
    const profile = Object.entries(held.profile);
    fill(summary, `${count(profile.length, 'fact')} · ${count(held.episodes.length, 'episode')}`, user.tenant && ` · tenant ${user.tenant}`);
    fill(facts, profile.map(([key, text]) => entry({
      key: `fact ${key}`, name: key, label: key, text, save: value => setFact(key, value), remove: () => change('DELETE', ['profile', key]),
    })), profile.length === 0 && h('li', empty('No profile', 'Facts added here go into each of this user’s conversations.')));
    drawEpisodes(hits ? hits.episodes : held.episodes.reverse(), Boolean(hits));
    fill(copies, Object.keys(held.ledger ?? {}).length > 0 && h('details.card.raw',
      h('summary', 'Pins, notes and summaries of this user’s conversations'), h('pre', JSON.stringify(held.ledger, null, 2))));
  }

  const forget = async () => await confirmed(`Forget ${user.id}?`, 'The profile, every episode and their copies in conversations are erased for good.', 'Forget') &&
    attempt(slot, () => change('DELETE', []));
  const required = (name, label) => input({name, required: true, placeholder: label, 'aria-label': label});

  await load();
  return [
    h('div.heading.wide', h('div', h('h2.name', user.id), summary), h('button.danger.forget', {onclick: forget}, 'Forget this user')), slot,
    card('Profile', 'in every conversation', facts, adder([required('key', 'Key'), required('fact', 'Value')], setFact)),
    card('Episodes', 'recalled when relevant', form('adder.search', () => attempt(slot, load), search, h('button', 'Search')), episodes,
      adder([required('episode', 'Something to remember')], text => putEpisode({text}))),
    copies,
  ];
}

export function memory(setup) {
  const id = input({name: 'user', required: true, placeholder: 'The id that requests carry'});
  const [tenant, tenantLabel] = tenantField(setup);
  const pane = h('div.user', h('section.card.wide', empty('Look up a user', prose('Enter the id that their requests carry, as in `X-Preface-User`, to see, search, correct or delete what is remembered.'))));
  const newest = latest();

  async function lookUp() {
    const outcome = await newest(userView({id: id.value.trim(), tenant: tenant.value}));
    if (outcome) fill(pane, outcome.value ?? h('div.wide', problem(outcome.reason)));
  }

  function open(wanted) {
    if (wanted.id) [id.value, tenant.value] = [wanted.id, wanted.tenant];
    if (id.value) lookUp();
  }
  return {node: h('div.memory', h('div.heading', h('h1', 'Memory')), form('lookup', lookUp, field('User', id), tenantLabel, h('button.primary', 'Look up')), pane), open};
}
