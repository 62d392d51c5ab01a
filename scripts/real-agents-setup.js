// What each agent needs in order to talk to a mock model, with a dummy key and its telemetry off.

export const PACKAGES = [
  "@agentclientprotocol/claude-agent-acp@0.117.1",
  "@agentclientprotocol/codex-acp@2.14.1",
  "@google/gemini-cli@0.72.0",
  "opencode-ai@1.19.5",
];

const on = (...names) => Object.fromEntries(names.map((name) => [name, "1"]));

/** By preset: its environment, and the files of its HOME. */
export const SETUPS = {
  claude: (url) => ({
    env: {
      ...{ ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: "dummy", ANTHROPIC_MODEL: "claude-sonnet-4-5" },
      ...on(
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "DISABLE_TELEMETRY",
        "DISABLE_AUTOUPDATER",
        "DISABLE_ERROR_REPORTING",
      ),
    },
  }),
  codex: (url) => ({
    env: { OPENAI_API_KEY: "dummy" },
    files: {
      ".codex/config.toml": `model = "mock-model"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
model_providers.mock = { name = "mock", base_url = "${url}/v1", wire_api = "responses", env_key = "OPENAI_API_KEY" }
`,
    },
  }),
  gemini: (url) => ({
    env: {
      GEMINI_API_KEY: "dummy",
      GOOGLE_GEMINI_BASE_URL: url,
      GEMINI_MODEL: "gemini-2.5-flash",
      GEMINI_CLI_TRUST_WORKSPACE: "true",
    },
    files: {
      ".gemini/settings.json": JSON.stringify({
        security: { auth: { selectedType: "gemini-api-key" } },
        telemetry: { enabled: false },
        privacy: { usageStatisticsEnabled: false },
        general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
      }),
    },
  }),
  opencode: (url) => ({
    env: {
      OPENCODE_CONFIG_CONTENT: JSON.stringify({
        model: "anthropic/claude-sonnet-4-5",
        share: "disabled",
        provider: { anthropic: { options: { baseURL: `${url}/v1`, apiKey: "dummy" } } },
      }),
      ...on(
        ...["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"].map(
          (name) => `OPENCODE_DISABLE_${name}`,
        ),
      ),
    },
    files: { ".npmrc": "offline=true\n" },
  }),
};
