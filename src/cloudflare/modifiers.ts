// What tests have changed about instances of a workflow, in this process.
import type { Core } from "../engine/core.ts";

export interface StepSelector {
  name: string;
  /** From 1, which is the default. */
  index?: number;
}

/** What a step's attempts do in place of their callback, for so many attempts. */
export type Substitute = { times: number } & ({ result: unknown } | { error: Error } | { timesOut: true });

const keyOf = ({ name, index = 1 }: StepSelector) => `${index} ${name}`;

/** Some steps, or all. */
class Selection {
  private all = false;
  private readonly keys = new Set<string>();

  add(steps: StepSelector[] | undefined): void {
    this.all ||= !steps;
    for (const step of steps ?? []) this.keys.add(keyOf(step));
  }

  has(step: StepSelector): boolean {
    return this.all || this.keys.has(keyOf(step));
  }
}

export class Modifications {
  readonly sleeps = new Selection();
  readonly retryDelays = new Selection();
  readonly eventTimeouts = new Selection();
  readonly events: { type: string; payload: unknown }[] = [];
  /** The instances that bindings have created since. */
  readonly created: string[] = [];
  private readonly substitutes = new Map<string, Substitute[]>();

  substitute(step: StepSelector, substitute: Substitute): void {
    const all = [...(this.substitutes.get(keyOf(step)) ?? []), substitute];
    // Failures that end come before what lasts, in whichever order they were given.
    this.substitutes.set(
      keyOf(step),
      all.sort((a, b) => Number(a.times === Infinity) - Number(b.times === Infinity)),
    );
  }

  substituteFor(step: StepSelector, attempt: number): Substitute | undefined {
    let covered = 0;
    return this.substitutes.get(keyOf(step))?.find(({ times }) => {
      covered += times;
      return attempt <= covered;
    });
  }
}

const registries = new WeakMap<Core, Map<string, Modifications>>();

/** Without `id`, for every instance. Gives the way to undo it. */
export function register(
  core: Core,
  workflow: string,
  id: string | undefined,
  changes: Modifications,
): () => void {
  const registry = registries.get(core) ?? new Map();
  const key = `${workflow}\n${id ?? ""}`;
  registries.set(core, registry.set(key, changes));
  return () => registry.get(key) === changes && registry.delete(key);
}

export function modificationsOf(core: Core, workflow: string, id = ""): Modifications | undefined {
  const registry = registries.get(core);
  return registry && (registry.get(`${workflow}\n${id}`) ?? registry.get(`${workflow}\n`));
}
