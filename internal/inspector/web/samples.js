// A first request for each API, which shows a moved clock, a note and a marked tool result.

const system = 'Keep answers short.\nCurrent time: 2027-01-05 09:30';
const [question, result, followUp] = ['Where is order 7?', 'Order 7 left the warehouse on Monday.', 'Can I still change the address?'];
const tool = {name: 'find_order', args: {id: 7}};

const chat = args => [
  {role: 'system', content: system},
  {role: 'user', content: question},
  {role: 'assistant', tool_calls: [{id: 'c1', type: 'function', function: {name: tool.name, arguments: args}}]},
  {role: 'tool', tool_call_id: 'c1', content: result},
  {role: 'assistant', content: 'It left on Monday.'},
  {role: 'user', content: followUp},
];

export const samples = [
  ['OpenAI Chat', '/v1/chat/completions', {model: 'gpt', messages: chat(JSON.stringify(tool.args))}],
  ['OpenAI Responses', '/v1/responses', {model: 'gpt', instructions: system, input: [
    {role: 'user', content: question},
    {type: 'function_call', call_id: 'c1', name: tool.name, arguments: JSON.stringify(tool.args)},
    {type: 'function_call_output', call_id: 'c1', output: result},
  ]}],
  ['Anthropic', '/v1/messages', {model: 'claude', max_tokens: 1024, system, messages: [
    {role: 'user', content: question},
    {role: 'assistant', content: [{type: 'tool_use', id: 'c1', name: tool.name, input: tool.args}]},
    {role: 'user', content: [{type: 'tool_result', tool_use_id: 'c1', content: result}]},
  ]}],
  ['Gemini', '/v1beta/models/gemini:generateContent', {systemInstruction: {parts: [{text: system}]}, contents: [
    {role: 'user', parts: [{text: question}]},
    {role: 'model', parts: [{functionCall: tool}]},
    {role: 'user', parts: [{functionResponse: {name: tool.name, response: {output: result}}}]},
  ]}],
  ['Ollama', '/api/chat', {model: 'llama', messages: chat(tool.args)}],
].map(([label, path, body]) => ({label, path, body: JSON.stringify(body, null, 2)}));
