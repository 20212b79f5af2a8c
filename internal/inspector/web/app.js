// Signs in, shows the view that the address names, and keeps it fresh.
//
// A view is {node, open?, refresh?}. open gets what the link to it carried;
// refresh is called then, and again for as long as the view is in sight.

import {call, dropToken, hasToken, setToken} from './api.js';
import {conversations} from './conversations.js';
import {field, fill, form, h, input, problem, prose} from './dom.js';
import {memory} from './memory.js';
import {overview} from './overview.js';
import {playground} from './playground.js';

const pollMillis = 2000;
const makers = new Map(Object.entries({overview, conversations, playground, memory}));
const [main, status] = [document.querySelector('main'), document.querySelector('#status')];

let setup, current, timer;
const views = new Map();

function report(state, words) {
  status.className = state;
  if (status.textContent !== words) status.textContent = words;
}

async function poll() {
  clearTimeout(timer);
  if (document.hidden || !current) return;
  try {
    await current.refresh?.();
    report('live', setup.text ? 'Keeping text' : 'Sizes and hashes only');
  } catch (error) {
    if (current) report('down', error.message);
  }
  clearTimeout(timer);
  if (current?.refresh) timer = setTimeout(poll, pollMillis);
}

function show(wanted = {}) {
  if (!setup) return;
  const [asked, rest] = location.hash.slice(1).split('/');
  const name = makers.has(asked) ? asked : 'overview';
  if (!views.has(name)) views.set(name, makers.get(name)(setup, go));
  current = views.get(name);
  for (const link of document.querySelectorAll('nav a')) link.ariaCurrent = link.hash === `#${name}` ? 'page' : null;
  document.title = `${name[0].toUpperCase()}${name.slice(1)} · preface`;
  fill(main, current.node);
  current.open?.({rest, ...wanted});
  poll();
}

// go passes what is wanted in memory, so that no user's id enters the browser's history.
function go(name, wanted) {
  if (location.hash !== `#${name}`) history.pushState(null, '', `#${name}`);
  show(wanted);
}

function signIn() {
  if (main.querySelector('.sign-in') && !hasToken()) return;
  const refused = hasToken(), token = input({name: 'token', type: 'password', required: true, autocomplete: 'current-password'});
  dropToken();
  views.clear();
  setup = current = undefined;
  report('', '');
  fill(main, form('card.sign-in', () => { setToken(token.value.trim()); start(); },
    h('h1', 'Sign in'), h('p.muted', prose('Enter the value of `PREFACE_ADMIN_TOKEN`. It is kept until this tab closes.')),
    field('Admin token', token), refused && problem({message: 'That token was refused.'}), h('button.primary', 'Sign in')));
  token.focus();
}

async function start() {
  try {
    setup = await call('inspector/setup');
  } catch (error) {
    if (error.status !== 401) fill(main, h('section.card.sign-in', h('h1', 'The inspector is closed'), problem(error)));
    return;
  }
  show();
}

addEventListener('locked', signIn);
addEventListener('hashchange', () => show());
document.addEventListener('visibilitychange', poll);
start();
