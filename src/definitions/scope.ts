// One branch, item or pass in progress, and what paths give inside it.
import type { RunState } from "../kernel/state.ts";
import type { Payload } from "../values/codec.ts";
import type { Json } from "../values/json.ts";
import { type Cursor, jsonOf } from "./cursor.ts";
import { descend, type Path } from "./path.ts";
import type { Read } from "./plan.ts";

/** An open `parallel` or `foreach`. When it closes, whatever is left in it stops. */
export interface Group {
  op: string;
  outer: Group | undefined;
  closed: boolean;
}

export interface Scope {
  /** Begins the address of each of its steps. */
  prefix: string;
  /** For each container around it, the branch's name or the number of the item or pass. */
  parts: (string | number)[];
  group?: Group;
  item?: Json;
  index?: number;
  pass?: number;
}

export function isLive({ group }: Scope): boolean {
  for (let each = group; each; each = each.outer) if (each.closed) return false;
  return true;
}

export function innerScope(outer: Scope, address: string, part: string | number, own: Partial<Scope>): Scope {
  return { ...outer, prefix: `${address}/${part}/`, parts: [...outer.parts, part], ...own };
}

export class Values {
  private readonly cursor: Cursor;
  private readonly host: { readonly state: RunState };
  private input?: Json;
  private readonly shared = new Map<string, { payload: Payload; value: Json }>();

  constructor(cursor: Cursor, host: { readonly state: RunState }) {
    this.cursor = cursor;
    this.host = host;
  }

  in(scope: Scope): Read {
    return (path) => {
      const { root, keys } = path;
      if (root === "steps") return descend(this.step(path, scope), keys, 1);
      if (root === "run") return this.run(keys);
      if (root === "iter") return descend({ index: scope.pass ?? null }, keys);
      if (root !== "input") return descend((root === "item" ? scope.item : scope.index) ?? null, keys);
      this.input ??= jsonOf(this.host.state.start.input);
      return descend(this.input, keys);
    };
  }

  private step(path: Path, scope: Scope): Json {
    const { step, shared, previousPassOf } = path.target as NonNullable<Path["target"]>;
    let prefix = "";
    // Under a pass that is over, every loop is over too.
    let inside = true;
    for (const [depth, owner] of step.owners.entries()) {
      const address = prefix + owner.id;
      inside &&= depth < shared;
      let part: string | number | undefined =
        (step.owners[depth + 1] ?? step).branch ?? (inside ? scope.parts[depth] : undefined);
      if (owner === previousPassOf) [part, inside] = [Number(part) - 1, false];
      prefix = `${address}/${part ?? (this.cursor.result(address)?.count ?? 0) - 1}/`;
    }
    return this.cursor.view(step, prefix + step.id);
  }

  private run(keys: string[]): Json {
    const { id, start, createdAt, shared } = this.host.state;
    if (keys[0] === "state" && keys[1] !== undefined) return descend(this.stateAt(keys[1]), keys, 2);
    const wantsState = keys[0] === undefined || keys[0] === "state";
    const state = Array.from((wantsState && shared?.keys()) || [], (key) => [key, this.stateAt(key)]);
    const run = {
      ...{ id, workflow: start.workflow, version: start.version, state: Object.fromEntries(state) },
      ...{ started_at: new Date(createdAt).toISOString(), trace_id: start.traceId },
      ...{ idempotency_key: start.key ?? null, subject: start.subject ?? null },
    };
    return descend(run, keys);
  }

  private stateAt(key: string): Json {
    const payload = this.host.state.shared?.get(key);
    if (payload === undefined) return null;
    let known = this.shared.get(key);
    if (known?.payload !== payload) known = { payload, value: jsonOf(payload) };
    this.shared.set(key, known);
    return known.value;
  }
}
