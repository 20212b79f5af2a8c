// The overview: every request of the last minutes, added up.

import {call} from './api.js';
import {explain} from './causes.js';
import {card, empty, fill, h, prose, whenChanged} from './dom.js';
import {percent, share, short, sum, whole} from './format.js';
import {addedIn, byLayer, colour, legend, totalOf} from './layers.js';
import {plot} from './plot.js';

const spans = [['5m', '5 min'], ['15m', '15 min'], ['1h', '1 hour']];
const fewestPoints = 12;

const figure = (label, value, words) => h('div.card.figure', h('dt', label), h('dd', value), h('dd.words', words));

function firstRequest(setup) {
  const port = setup.listen.split(':').pop();
  return h('section.card.welcome', empty('No requests in this time',
    'Point a client’s base URL at preface, and this page fills as it talks. The ', h('a', {href: '#playground'}, 'playground'), ' needs no traffic.'),
  port !== '0' && h('pre', `curl http://127.0.0.1:${port}/v1/chat/completions -H "Authorization: Bearer $KEY" \\\n  -d '{"model": "MODEL", "messages": [{"role": "user", "content": "Hello"}]}'`));
}

function versionTable(versions) {
  const heads = ['Route', 'Version', 'Requests', 'Mean tokens', 'Stable', 'Breaks', 'Input tokens', 'Cached'];
  return h('table', h('thead', h('tr', heads.map(head => h('th', {scope: 'col'}, head)))), h('tbody', versions.map(v => h('tr',
    h('td', v.route),
    h('td', h('code', v.version), ' ', h(`span.chip.${v.state}`, v.state)),
    [whole(v.requests), v.requests ? '~' + short(v.tokens / v.requests) : '–', percent(share(v.stable, v.bytes)), whole(v.breaks),
      'input' in v.reported ? short(v.reported.input) : '–', percent(share(v.reported.cached, v.reported.input))].map(cell => h('td', cell))))));
}

export function overview(setup, go) {
  let span = '5m';
  const shares = plot({label: 'Stable and cached share', lines: true, format: percent});
  const sizes = plot({label: 'Prompt size by layer', format: short});
  const breaks = plot({label: 'Breaks by cause', format: whole});
  const [welcome, figures, layerKey, causes] = [h('div.wide'), h('dl.figures.wide'), h('div'), h('div.causes')];
  const versions = h('div.scroll', {tabindex: 0, role: 'group', 'aria-label': 'Prompt versions'});

  const drawTotal = whenChanged(total => {
    const layers = byLayer(setup, total.tokens), tokens = totalOf(setup, total.tokens);
    fill(welcome, total.requests === 0 && firstRequest(setup));
    fill(figures,
      figure('Stable prefix', percent(share(total.stable, total.bytes)), 'of prompt bytes could be cached'),
      figure('Cached', percent(share(total.cached, total.input)), total.input ? 'of input tokens, says the provider' : 'not reported by the provider'),
      figure('Mean prompt', total.requests ? '~' + short(tokens / total.requests) : '–', tokens ? `tokens, ${percent(Math.min(1, addedIn(layers) / tokens))} added by preface` : 'tokens'),
      figure('Breaks', short(sum(total.breaks)), `in ${short(total.requests)} request${total.requests === 1 ? '' : 's'}`));
    fill(layerKey, legend(layers.map(([layer, size]) => [layer, layer, short(size / total.requests)])));
    const found = setup.causes.map((cause, i) => [cause, total.breaks[i]]).filter(([, n]) => n > 0).sort((a, b) => b[1] - a[1]);
    fill(causes, found.length === 0 && empty('No breaks', 'A break is a request that changes what its conversation had already sent.'),
      found.map(([cause, n]) => h('a.cause', {href: '#conversations', 'data-key': cause, onclick: () => go('conversations', {cause}), ...colour(cause)},
        h('b', whole(n)), h('span', h('strong', explain(cause).title), ' ', h('code', cause), h('small', 'Fix: ', prose(explain(cause).fix))))));
  });

  const drawPlots = whenChanged((all, total) => {
    // The plots begin with the first request, so that a fresh start is not one sliver at the edge.
    const points = all.slice(Math.max(0, Math.min(all.findIndex(p => p.requests > 0), all.length - fewestPoints)));
    const times = points.map(p => p.start);
    shares.draw(times, [
      {name: 'cached', label: 'cached', values: points.map(p => share(p.cached, p.input))},
      {name: 'stable', label: 'stable', values: points.map(p => share(p.stable, p.bytes))}]);
    sizes.draw(times, byLayer(setup, total.tokens).map(([name]) =>
      ({name, label: name, values: points.map(p => p.tokens[setup.layers.indexOf(name)] / (p.requests || 1))})));
    breaks.draw(times, setup.causes.map((name, i) => ({name, label: name, values: points.map(p => p.breaks[i])})));
  });
  const drawVersions = whenChanged(list => fill(versions, versionTable(list)));

  async function refresh() {
    const asked = span, data = await call('inspector/overview', {query: {span}});
    if (asked !== span) return;
    drawTotal(data.total);
    drawPlots(data.points, data.total);
    drawVersions(data.versions);
  }

  const picker = h('fieldset.switch', {'aria-label': 'Time span', onchange: event => { span = event.target.value; go('overview'); }},
    spans.map(([value, label]) => h('label', h('input', {type: 'radio', name: 'span', value, checked: value === span}), label)));
  const node = h('div.overview',
    h('div.heading.wide', h('h1', 'Overview'), picker), welcome, figures,
    card('Stable and cached share', null, shares.node,
      legend([['stable', 'stable: repeats the start of an earlier prompt'], ['cached', 'cached: what the provider reports']])),
    card('Prompt size by layer', 'estimated tokens per request', sizes.node, layerKey),
    h('div.wide', card('Breaks by cause', null, h('div.halves', breaks.node, causes))),
    h('div.wide', card('Prompt versions', `the last ${whole(setup.kept)} requests; input and cached since the start`, versions)));
  return {node, refresh};
}
