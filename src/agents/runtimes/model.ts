// A model of the `ai` package as an agent.
import type { StepConfig } from "../../code/types.ts";
import { checkKeys, invalid } from "../../values/check.ts";
import { quote } from "../../values/errors.ts";
import { AgentFailure, type AgentRuntime } from "../runtime.ts";
import { toolNamed } from "../tools.ts";

// Typed by shape, so that a project without `ai` still compiles.
export type LanguageModel = string | { readonly modelId: string; readonly provider: string };

export interface ModelOptions {
  /** Tools of the `ai` package. Their `execute` also gets the step's `idempotencyKey`. */
  tools?: Record<string, object>;
  /** Passed to each call: `temperature`, `maxOutputTokens`, `providerOptions` and the like. */
  settings?: Record<string, unknown>;
  /** For each call of the model. Default: that of any step. */
  modelStep?: StepConfig;
  /** For each call of a tool. Default: no retries, since the model is told of the error. */
  toolStep?: StepConfig;
}

export function model(languageModel: LanguageModel, options: ModelOptions = {}): AgentRuntime {
  if (typeof languageModel !== "string" && typeof languageModel?.modelId !== "string")
    throw invalid(`model was given ${quote(languageModel)}. Give a language model of the ai package.`);
  checkKeys(options, "The options of model", ["tools", "settings", "modelStep", "toolStep"]);
  if (options.modelStep?.sensitive)
    throw invalid(
      "modelStep.sensitive cannot be kept, since a model's replies are its transcript. Leave it out.",
    );
  for (const [name, tool] of Object.entries(options.tools ?? {})) {
    if (toolNamed(name)) throw invalid(`The tool name ${quote(name)} is the engine's own. Choose another.`);
    if (!("execute" in Object(tool)) && Object(tool).type !== "provider")
      throw invalid(`The tool ${quote(name)} has no execute function. Give it one.`);
  }
  return {
    name: "model",
    async open(setup) {
      await import("ai").catch(() => {
        throw new AgentFailure(
          "The runtime model(...) needs the package ai. Install it with: npm install ai",
        );
      });
      return new (await import("./model-session.ts")).ModelSession(languageModel, options, setup);
    },
  };
}
