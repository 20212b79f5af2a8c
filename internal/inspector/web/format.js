// Numbers and times, as the page shows them.

const compact = new Intl.NumberFormat('en', {notation: 'compact', maximumFractionDigits: 1});

export const whole = n => Math.round(n).toLocaleString('en');
export const short = n => n < 10000 ? whole(n) : compact.format(n);
export const count = (n, noun) => `${whole(n)} ${noun}${n === 1 ? '' : 's'}`;
export const sum = numbers => numbers.reduce((a, b) => a + b, 0);

// A share of nothing, or of what was not reported, is unknown rather than zero.
export const share = (part, all) => all > 0 && part !== undefined ? part / all : null;
// Rounding down keeps 100% for all of it.
export const percent = ratio => ratio === null ? '–' : `${Math.floor(ratio * 100 + 1e-9)}%`;

export const clock = milli => new Date(milli).toLocaleTimeString('en-GB');
export const day = time => new Date(time).toLocaleDateString('en-GB', {dateStyle: 'medium'});
