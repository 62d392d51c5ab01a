// What an operation is. Routes, OpenAPI, scopes and the audit log are all derived from these.
import type { z } from "zod";
import type { Core } from "../engine/core.ts";
import type { Caller, Scope } from "./caller.ts";
import type { Hold, Line } from "./holds.ts";
import type { Service } from "./service.ts";

/** One caller's use of one operation. */
export class Call {
  readonly service: Service;
  readonly caller: Caller;
  /** The HTTP status, for a handler that has a choice. */
  status = 200;
  /** For the audit log, when the arguments did not say: the id of the run, or whatever else, that it concerned. */
  target?: string;
  /** The caller's span, from a valid W3C header. */
  traceparent?: string;
  private readonly line: Line;

  constructor(service: Service, caller: Caller, line: Line) {
    this.service = service;
    this.caller = caller;
    this.line = line;
  }

  get core(): Core {
    return this.service.core;
  }

  get project(): string {
    return this.caller.project;
  }

  /** The runs API, which sees only the caller's project. */
  get api() {
    return this.service.apiOf(this.caller);
  }

  /** The right to stay open. Its signal aborts when the call must end. */
  hold(limitMs?: number): Hold {
    return this.service.holds.open(this.caller, this.line, limitMs);
  }
}

/** An entry of a stream. A reader that was cut off resumes after `id`. */
export interface Streamed {
  id: string | number;
  data: unknown;
}

export interface Operation<Input extends z.ZodObject = z.ZodObject> {
  /** In snake_case. It is the OpenAPI operation id, the audit log's action and the name in a batch. */
  name: string;
  summary: string;
  method: "GET" | "POST" | "DELETE";
  /** Under /v1/api. A `{field}` in it is a field of `input`. */
  path: string;
  /** Calls that need `worker` are not audited. */
  scope: Scope;
  /** An approver, who has no scope, may call it too. The handler must show them only what is theirs. */
  inbox?: boolean;
  /** As on the wire: snake_case. Outside the path, its fields are the query of a GET, and otherwise the body. */
  input: Input;
  /** The field of `input` that the audit log shows. Default `run`. */
  target?: string;
  /** As on the wire. The handler gives the same in camelCase, with dates and payloads as they are. */
  output?: z.ZodType;
  /** What it can answer with besides 200, and when. */
  statuses?: Record<number, string>;
  handle?(input: z.output<Input>, call: Call): Promise<unknown>;
  /** Its form as server-sent events. `open` refuses before anything is sent. */
  stream?: {
    entry: z.ZodType;
    open(input: z.output<Input>, call: Call, signal: AbortSignal): Promise<AsyncIterable<Streamed>>;
  };
}

export function operation<Input extends z.ZodObject>(definition: Operation<Input>): Operation {
  return definition as Operation;
}
