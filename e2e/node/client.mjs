// Holds one conversation through an npm SDK: node client.mjs STYLE < job.json
// The job and the outcome, on standard output, are those of ../client_test.go.
// A job with no url leaves each SDK to find its own.
import { json } from "node:stream/consumers";

const job = await json(process.stdin);
const { tool, stream } = job;
const model = "scripted";
const outcome = { answers: [], prefixes: [] };

async function recordingFetch(url, init) {
  // If `preface run` failed to redirect an SDK, a test must not call the real provider.
  if (new URL(url).hostname !== "127.0.0.1") throw new Error(`${url} is not on loopback`);
  const response = await fetch(url, init);
  outcome.prefixes.push(response.headers.get("x-preface-prefix"));
  return response;
}

const options = (path) => ({ baseURL: job.url && job.url + path, apiKey: job.key, maxRetries: 0, fetch: recordingFetch });
const textOf = (message) => message.content.map((block) => block.text ?? "").join("");

async function openAI() {
  const { OpenAI, APIError } = await import("openai");
  return { sdk: new OpenAI(options("/v1")), explain: (e) => e instanceof APIError && e.status && { status: e.status, message: e.error.message } };
}

async function anthropic() {
  const { Anthropic, APIError } = await import("@anthropic-ai/sdk");
  return { sdk: new Anthropic(options("")), explain: (e) => e instanceof APIError && e.status && { status: e.status, message: e.error.error.message } };
}

// Each style gives ask, which takes one user turn, and explain, which reads the SDK's API error.
const styles = {
  async chat() {
    const { sdk, explain } = await openAI();
    const tools = [{ type: "function", function: { name: tool.name, parameters: tool.schema, function: () => tool.result } }];
    let history = [];
    async function ask({ system, question }) {
      const messages = [{ role: "system", content: system }, ...history, { role: "user", content: question }];
      const runner = sdk.chat.completions.runTools({ model, stream, tools, messages });
      const answer = await runner.finalContent();
      history = runner.messages.slice(1);
      return answer;
    }
    return { ask, explain };
  },

  async responses() {
    const { sdk, explain } = await openAI();
    const { toResponseInputItems } = await import("openai/lib/responses/ResponseInputItems");
    const tools = [{ type: "function", name: tool.name, parameters: tool.schema }];
    const input = [];
    async function ask({ system, question }) {
      input.push({ role: "user", content: question });
      for (;;) {
        const params = { model, tools, input, instructions: system, store: false };
        const response = await (stream ? sdk.responses.stream(params).finalResponse() : sdk.responses.create(params));
        const calls = response.output.filter((item) => item.type === "function_call");
        input.push(...toResponseInputItems(response.output));
        input.push(...calls.map(({ call_id }) => ({ type: "function_call_output", call_id, output: tool.result })));
        if (calls.length === 0) return response.output_text;
      }
    }
    return { ask, explain };
  },

  async anthropic() {
    const { sdk, explain } = await anthropic();
    const tools = [{ name: tool.name, input_schema: tool.schema }];
    const messages = [];
    async function ask({ system, question }) {
      for (let content = question; ; ) {
        messages.push({ role: "user", content });
        const params = { model, max_tokens: 16, system, tools, messages };
        const message = await (stream ? sdk.messages.stream(params).finalMessage() : sdk.messages.create(params));
        messages.push({ role: message.role, content: message.content });
        content = message.content
          .filter((block) => block.type === "tool_use")
          .map(({ id }) => ({ type: "tool_result", tool_use_id: id, content: tool.result }));
        if (content.length === 0) return textOf(message);
      }
    }
    return { ask, explain };
  },

  async anthropicRunner() {
    const { sdk, explain } = await anthropic();
    const { betaTool } = await import("@anthropic-ai/sdk/helpers/beta/json-schema");
    const tools = [betaTool({ name: tool.name, description: "", inputSchema: tool.schema, run: () => tool.result })];
    let history = [];
    async function ask({ system, question }) {
      const messages = [...history, { role: "user", content: question }];
      const runner = sdk.beta.messages.toolRunner({ model, max_tokens: 16, stream, system, tools, messages });
      const message = await runner.runUntilDone();
      history = runner.params.messages;
      return textOf(message);
    }
    return { ask, explain };
  },

  async ollama() {
    const { Ollama } = await import("ollama");
    const sdk = new Ollama({ host: job.url, headers: { Authorization: `Bearer ${job.key}` }, fetch: recordingFetch });
    const tools = [{ type: "function", function: { name: tool.name, parameters: tool.schema } }];
    const messages = [null];
    async function ask({ system, question }) {
      messages[0] = { role: "system", content: system };
      messages.push({ role: "user", content: question });
      for (;;) {
        const reply = await sdk.chat({ model, stream, tools, messages });
        const said = { role: "assistant", content: "", tool_calls: [] };
        for await (const { message } of stream ? reply : [reply]) {
          said.content += message.content;
          said.tool_calls.push(...(message.tool_calls ?? []));
        }
        messages.push(said, ...said.tool_calls.map((call) => ({ role: "tool", tool_name: call.function.name, content: tool.result })));
        if (said.tool_calls.length === 0) return said.content;
      }
    }
    // The package does not export its error class.
    return { ask, explain: (e) => e.name === "ResponseError" && { status: e.status_code, message: e.error } };
  },
};

const { ask, explain } = await styles[process.argv[2]]();
try {
  for (const turn of job.turns) outcome.answers.push(await ask(turn));
} catch (e) {
  outcome.error = explain(e);
  if (!outcome.error) throw e;
}
console.log(JSON.stringify(outcome));
