// How to launch the agents that are known by name, each in a mode where it asks before it changes anything.
import type { AgentRuntime } from "../runtime.ts";
import type { Allow } from "../types.ts";
import { acpRuntime, type Launch } from "./acp.ts";

const install = (name: string) => `Install it with: npm install -g ${name}`;

const CLAUDE_CHANGES = ["Bash", "Edit", "Write", "NotebookEdit", "WebFetch"];
const CODEX_MODES = { read: "read-only", ask: "read-only", write: "read-only", all: "agent-full-access" };

const LAUNCHES: Record<string, (allow: Allow) => Launch> = {
  claude: (allow) => ({
    command: "claude-agent-acp",
    inherits: /^(ANTHROPIC_|CLAUDE_|DISABLE_)/,
    mode: "default",
    // The folder under review must not grant itself hooks, and the user's standing rules must not outrank `allow`.
    meta:
      allow === "all"
        ? undefined
        : {
            claudeCode: {
              options: { settingSources: ["user"], settings: { permissions: { ask: CLAUDE_CHANGES } } },
            },
          },
    costRestarts: true,
    install: install("@agentclientprotocol/claude-agent-acp"),
    login: "Set ANTHROPIC_API_KEY, or run `claude` and log in.",
  }),
  codex: (allow) => ({
    command: "codex-acp",
    inherits: /^(OPENAI_|CODEX_)/,
    env: { INITIAL_AGENT_MODE: CODEX_MODES[allow], NO_BROWSER: "1" },
    mode: CODEX_MODES[allow],
    slowToList: true,
    install: `${install("@agentclientprotocol/codex-acp")} (it does not start on Node 20)`,
    login: "Run `codex login`.",
  }),
  gemini: () => ({
    command: "gemini",
    args: ["--acp", "--approval-mode", "default"],
    inherits: /^(GEMINI_|GOOGLE_)/,
    env: { NO_BROWSER: "1" },
    commandInTitle: true,
    install: install("@google/gemini-cli"),
    login: "Set GEMINI_API_KEY, or run `gemini` and log in.",
  }),
  opencode: () => ({
    command: "opencode",
    args: ["acp"],
    inherits: /^(OPENCODE_|ANTHROPIC_|OPENAI_|OPENROUTER_|GEMINI_|GOOGLE_GENERATIVE_AI_)/,
    // Left to itself, it asks about nothing.
    env: { OPENCODE_PERMISSION: JSON.stringify({ edit: "ask", bash: "ask", webfetch: "ask" }) },
    install: install("opencode-ai"),
    login: "Run `opencode auth login`.",
  }),
};

export const PRESETS: Record<string, AgentRuntime> = Object.fromEntries(
  Object.entries(LAUNCHES).map(([name, launchOf]) => [name, acpRuntime(name, launchOf)]),
);
