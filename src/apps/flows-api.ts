// https://flows.wirl: how an app starts, reads and answers its own runs.
import type { IncomingMessage } from "node:http";
import type { Core } from "../engine/core.ts";
import { MAX_BODY_BYTES } from "../flows/limits.ts";
import { httpStatusOf } from "../flows/runs.ts";
import { checkKeys, invalid } from "../values/check.ts";
import { messageOf, StepwellError } from "../values/errors.ts";
import type { Sender } from "../values/run.ts";
import { runsOf, type Site, startFlow } from "./site.ts";

export const FLOWS_ORIGIN = "https://flows.wirl";

/** The limit is on the value. Its text may be longer, by escapes and white space. */
const MAX_TEXT_BYTES = 8 * MAX_BODY_BYTES;

/** Makes the audit log's entry for a send, before the send is tried. */
export type AuditSend = (
  project: string,
  from: Sender,
  runId: string,
) => { saved(): Promise<void>; refuse(code: string): Promise<void> };

async function readJson(request: IncomingMessage): Promise<unknown> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  // Read to its end, since the sender hears no answer while it is still writing.
  for await (const chunk of request) {
    bytes += chunk.length;
    if (bytes <= MAX_TEXT_BYTES) chunks.push(chunk);
  }
  if (bytes > MAX_TEXT_BYTES)
    throw new StepwellError("value_too_large", "The body is over 64 KiB. Put it in env.DB and pass its id.");
  try {
    return bytes === 0 ? undefined : JSON.parse(new TextDecoder().decode(Buffer.concat(chunks)));
  } catch (error) {
    throw invalid(`The body is not JSON: ${messageOf(error)}. Send a JSON object.`);
  }
}

async function route(
  core: Core,
  site: Site,
  request: IncomingMessage,
  from: Sender,
  audit: AuditSend,
): Promise<[number, unknown]> {
  const [, ...parts] = new URL(FLOWS_ORIGIN + request.url).pathname.split("/");
  // Of the characters that names and keys may have, only the colon is ever escaped.
  const [kind, name = "", below, event = ""] = parts.map((part) => part.replace(/%3a/gi, ":"));
  const shape = `${request.method} ${kind} ${parts.length}`;
  const runs = runsOf(core, site.app, site.preview?.name);
  if (shape === "POST flows 2") {
    const body = (await readJson(request)) ?? {};
    checkKeys(body, "The body", ["input", "key"]);
    const { run, created } = await startFlow(core, site, name, { ...(body as object), by: from });
    return [created ? 201 : 200, { run }];
  }
  if (shape === "GET runs 2") return [200, await runs.read(name)];
  if (shape === "POST runs 4" && below === "events") {
    const body = await readJson(request);
    if (body === undefined) throw invalid("The event has no body. Send a JSON object, even an empty one.");
    const runId = await runs.idOf(name);
    const note = audit(site.app.project, from, runId);
    try {
      await runs.send(runId, event, body, from);
    } catch (error) {
      await note.refuse(error instanceof StepwellError ? error.code : "internal").catch(core.report);
      throw error;
    }
    await note.saved().catch(core.report);
    return [202, { sent: true }];
  }
  const message = "Use POST /flows/<name>, GET /runs/<run or key> or POST /runs/<run or key>/events/<name>.";
  return [404, { error: "route_not_found", message }];
}

export async function answerFlows(...args: Parameters<typeof route>): ReturnType<typeof route> {
  try {
    return await route(...args);
  } catch (error) {
    if (!(error instanceof StepwellError)) throw error;
    return [httpStatusOf(error), { error: error.code, message: error.message }];
  }
}
