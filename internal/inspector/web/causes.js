// Why a prefix broke, and what to do about it.

const causes = new Map(Object.entries({
  model: ['The model changed', 'A cache belongs to one model, so the whole prompt was read again.',
    'Keep one model for a conversation.'],
  client_tools: ['The client changed its tools', 'A tool was added, removed, moved or edited. Tools come first, so everything after it was read again.',
    'Send the same list in the same order, and narrow it with `tool_choice`.'],
  client_system: ['The client changed its system text', 'One line differs from the last request, so everything after it was read again.',
    'Move that line into the note with a `turn.move` rule.'],
  client_history: ['The client edited its history', 'A message was edited or removed, or lost reasoning that it had before.',
    'Resend history unchanged. If it must be trimmed, do so rarely and in large steps.'],
  request_values: ['The request’s own values changed', 'Its `vars` or summary changed, an extra changed in a tool loop, or a regenerated turn has another note.',
    'Put what changes often in an extra, and send the same `vars` with every request.'],
  expired_extra: ['An extra expired', 'The last turn’s extra was taken out of its note. The cost is that one exchange.',
    'None is needed. `turn.keep: always` avoids it, but leaves old extras in view.'],
  prompt_version: ['A new prompt rolled out', 'This conversation took the current prompt, or `tools.allow` or `tools.deny` changed.',
    '`prompt.rollout: new` leaves running conversations on their version. Tool rules always apply at once.'],
  compaction: ['Old turns became a summary', 'The summary took their place, so the prompt was pinned again.',
    'None is needed: later requests are shorter. `memory.summary` says when it happens.'],
  forgotten: ['Memory was deleted', 'Something was deleted from the user’s memory, and its copy left this conversation.',
    'None is needed. It happens once for each delete.'],
  ledger_miss: ['The ledger missed', 'preface could not find what it had added: the start of the history was trimmed or edited, it began elsewhere, or the entry is gone.',
    'Send `X-Preface-Conversation`, and trim rarely and in large steps. If neither helps, check `ledger.max_size` and the store’s errors.'],
}));

export function explain(cause) {
  const [title, what, fix] = causes.get(cause);
  return {title, what, fix};
}

// place words the "at" of X-Preface-Prefix.
export function place(at) {
  const line = at.match(/^system:(\d+)$/);
  return line ? `at line ${line[1]}` : {system: 'in the system prompt', model: ''}[at] ?? `at ${at}`;
}
