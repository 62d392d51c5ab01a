// The calls that an agent can make, whether by MCP, by a model's own tool calls or from a shell.
import type { Receipt, Turn } from "./runtime.ts";

export const SERVER_NAME = "stepwell";

export interface Tool {
  name: string;
  description: string;
  inputSchema: { type: "object"; properties: Record<string, object>; required: string[] };
  call(turn: Turn, input: Record<string, unknown>): Promise<Receipt>;
}

// Agents read the list of tools once a session, so a turn's own schema goes in its prompt.
const ANY_JSON = [
  { type: "object" },
  { type: "array", items: {} },
  ...["string", "number", "boolean", "null"].map((type) => ({ type })),
];

export const TOOLS: readonly Tool[] = [
  {
    name: "submit_result",
    description: "Sends the result that the latest prompt asks for. Nothing else counts as an answer.",
    inputSchema: {
      type: "object",
      properties: { result: { description: "It must fit the schema in the prompt.", anyOf: ANY_JSON } },
      required: ["result"],
    },
    call: (turn, { result }) => turn.submit(result),
  },
  {
    name: "waiting",
    description: "Says that you need more time, such as for a build. It does not extend your deadline.",
    inputSchema: {
      type: "object",
      properties: {
        reason: { type: "string" },
        timeout: { type: "string", description: 'When to be asked again, such as "5m". Default "2m".' },
      },
      required: ["reason"],
    },
    call: (turn, { reason, timeout }) => turn.wait(reason, timeout),
  },
  {
    name: "ask_person",
    description: "Asks a person something that you cannot go on without. The reply is your next message.",
    inputSchema: { type: "object", properties: { question: { type: "string" } }, required: ["question"] },
    call: (turn, { question }) => turn.ask(question),
  },
];

export const toolNamed = (name: string) => TOOLS.find((tool) => tool.name === name);

export const refusal = (message: string): Receipt => ({ accepted: false, message });

export const TURN_OVER = refusal("That turn is over, or has been taken up again under a new token.");
