// Whoever launched `stepwell run`: an agent or a person, who reads the prompt there and answers from a shell.
import type { AgentRuntime } from "../runtime.ts";

export function caller(show: (key: string, text: string) => void): AgentRuntime {
  return {
    name: "caller",
    lingers: true,
    patient: true,
    open: ({ key }) => ({
      remembers: false,
      answersBy: ["shell"],
      prompt: async ({ text }) => void show(key, text),
    }),
  };
}
