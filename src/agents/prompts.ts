// The words that the engine puts around a workflow's prompts.
import type { TranscriptEntry } from "./types.ts";

/** Of an earlier conversation, a new session is told the last so many characters. */
export const MAX_RECAP_LENGTH = 200_000;

export const NUDGE = "You stopped without sending the result. Send it now.";
export const LINGERING_NUDGE =
  "Send the result now. If you need more time, say that you are waiting, and why.";

export function resumption(prompt: string, past: TranscriptEntry[]): string {
  const replies = past.flatMap((entry) =>
    entry.type === "prompt" && entry.kind === "reply" ? entry.text : [],
  );
  const opening =
    "You were interrupted while working on the request below. Check what is already done, and go on from there.";
  return [opening, prompt, ...replies].join("\n\n");
}

/** `token` is for the shell command, where the agent can run one. */
export function howToAnswer(schemaText: string, hasTools: boolean, token: string | undefined): string {
  const byTools =
    "Send your result by calling the submit_result tool, with the result as its `result` argument. If you need more time, call waiting. To ask a person, call ask_person.";
  const byShell = [
    hasTools ? "If you do not have those tools, use a shell:" : "Send your result from a shell:",
    `  stepwell agent result ${token} '<JSON>'`,
    `  stepwell agent waiting ${token} --reason '<why you need more time>'`,
    `  stepwell agent ask ${token} '<a question for a person>'`,
  ];
  return [
    ...(hasTools ? [byTools] : []),
    ...(token ? byShell : []),
    "Text that you print is not an answer. The result must fit this JSON Schema:",
    schemaText,
  ].join("\n");
}

function lineOf(entry: TranscriptEntry): string | [] {
  switch (entry.type) {
    case "prompt":
      return entry.kind === "resume" ? [] : `[to you] ${entry.text}`;
    case "text":
      return `[you said] ${entry.text}`;
    case "question":
      return `[you asked a person] ${entry.text}`;
    case "tool":
      return `[tool ${entry.status}] ${entry.title}${entry.text ? `\n${entry.text}` : ""}`;
    case "answer":
      return `[your accepted result] ${JSON.stringify(entry.value)}`;
    default:
      return [];
  }
}

/** For a session that lacks the agent's own record of the conversation. */
export function recap(transcript: TranscriptEntry[]): string | undefined {
  const whole = transcript.flatMap(lineOf).join("\n");
  if (!whole) return undefined;
  const text = whole.length > MAX_RECAP_LENGTH ? `[…] ${whole.slice(-MAX_RECAP_LENGTH)}` : whole;
  return `This is a record of your conversation so far. It is history, and no new request.\n<transcript>\n${text}\n</transcript>`;
}
