// The only place where nodes are made. A string is always text, never markup.

// h('p.a.b', {title: 'x', onclick: f, '--share': 1}, ...children). The attributes may be left out.
export function h(spec, ...rest) {
  const [tag, ...classes] = spec.split('.');
  const node = ['svg', 'path'].includes(tag) ? document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag);
  node.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith('on')) node.addEventListener(name.slice(2), value);
    else if (name.startsWith('--')) node.style.setProperty(name, value);
    else if (name === 'value') node.value = value;
    else if (present(value)) node.setAttribute(name, value === true ? '' : value);
  }
  for (const child of rest.flat(Infinity).filter(present)) node.append(child);
  return node;
}

const present = value => value !== false && value !== undefined && value !== null;

// fill replaces a node's children. The focus stays, or goes to the new node with the same data-key.
export function fill(node, ...children) {
  const focused = node.contains(document.activeElement) ? document.activeElement : null;
  const next = children.flat(Infinity).filter(present);
  if (next.length === node.childNodes.length && next.every((child, i) => child === node.childNodes[i])) return;
  node.replaceChildren(...next);
  const key = focused?.dataset.key;
  const heir = focused?.isConnected ? focused : key && [...node.querySelectorAll('[data-key]')].find(n => n.dataset.key === key);
  if (heir) heir.focus({preventScroll: true});
}

// whenChanged wraps draw so that a poll with the same answer leaves the page, and any selection in it, alone.
export function whenChanged(draw) {
  let last;
  return (...data) => {
    const now = JSON.stringify(data);
    if (now !== last) draw(...data);
    last = now;
  };
}

// latest returns a function that awaits a promise, and gives undefined if another has been passed since.
export function latest() {
  let newest;
  return async promise => {
    newest = promise;
    const [outcome] = await Promise.allSettled([promise]);
    return newest === promise ? outcome : undefined;
  };
}

export const field = (label, control) => h('label.field', h('span', label), control);
export const input = attributes => h('input', {autocomplete: 'off', spellcheck: 'false', ...attributes});
export const options = pairs => pairs.map(([value, label]) => h('option', {value}, label));
export const empty = (title, ...words) => h('div.empty', h('h3', title), h('p', words));
export const problem = error => h('p.problem', {role: 'alert'}, error.message[0].toUpperCase() + error.message.slice(1));
export const card = (title, aside, ...body) => h('section.card', h('header', h('h2', title), aside && h('span.aside', aside)), body);

export function form(spec, submit, ...children) {
  return h(`form.${spec}`, {onsubmit: event => { event.preventDefault(); submit(); }}, children);
}

// tenantField is hidden unless the configuration names tenants.
export function tenantField(setup) {
  const select = h('select', {name: 'tenant'}, options([['', 'None'], ...setup.tenants.map(t => [t, t])]));
  return [select, setup.tenants.length > 0 && field('Tenant', select)];
}

// prose sets what stands between backticks as code. It is for the page's own sentences.
export const prose = text => text.split('`').map((part, i) => i % 2 ? h('code', part) : part);
