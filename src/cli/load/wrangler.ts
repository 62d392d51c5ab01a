// What a Cloudflare project's configuration says about its workflows and their `env`.
import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { parseEnv } from "node:util";
import * as z from "zod";
import type { EntrypointOptions } from "../../cloudflare/entrypoint.ts";
import { unavailable } from "../../cloudflare/env.ts";
import type { Retention } from "../../cloudflare/types.ts";
import { quote, StepwellError } from "../../values/errors.ts";
import { MAX_GATE_LIMIT } from "../../values/limits.ts";
import { readText } from "../read.ts";
import { readData } from "./data.ts";

export interface Wrangler {
  /** The path of the Worker's entry module. */
  main?: string;
  env: object;
  /** Workflows' names, by binding. */
  bindings: Record<string, string>;
  workflows: { className: string; options: EntrypointOptions }[];
}

const Duration = z.union([z.string(), z.number()]).optional();

const Settings = z.object({
  name: z.string(),
  schedules: z.union([z.string(), z.array(z.string())]).optional(),
  limits: z.object({ steps: z.int().optional() }).optional(),
  concurrency: z.object({ limit: z.int().optional() }).optional(),
  default_retention: z.object({ success_retention: Duration, error_retention: Duration }).optional(),
});

const Section = z.looseObject({
  name: z.string().optional(),
  main: z.string().optional(),
  vars: z.record(z.string(), z.unknown()).default({}),
  workflows: z
    .array(
      Settings.extend({ binding: z.string(), class_name: z.string(), script_name: z.string().optional() }),
    )
    .default([]),
  exports: z
    .record(
      z.string(),
      z.union([
        Settings.extend({ type: z.literal("workflow") }),
        z.object({ type: z.string().refine((type) => type !== "workflow") }),
      ]),
    )
    .default({}),
});

const Config = Section.extend({ env: z.record(z.string(), Section).default({}) });

function refusal(path: string, problem: string): StepwellError {
  return new StepwellError("invalid_config", `${path} ${problem}`);
}

/** Each kind of binding is a list, an object, or an object of lists. Its name is `binding`, or in a few kinds `name`. */
function bindingsIn(value: unknown, isNamed: boolean): string[] {
  if (typeof value !== "object" || value === null) return [];
  const { binding, name } = value as Record<string, unknown>;
  const found = binding ?? (isNamed ? name : undefined);
  return typeof found === "string"
    ? [found]
    : Object.values(value).flatMap((inner) => bindingsIn(inner, isNamed));
}

const NAMED_KINDS = ["durable_objects", "send_email", "ratelimits", "unsafe"];

async function secretsOf(folder: string, environment: string | undefined): Promise<object> {
  const names = [".dev.vars", ".env"].flatMap((name) =>
    environment ? [`${name}.${environment}`, name] : name,
  );
  const path = names.map((name) => join(folder, name)).find((each) => existsSync(each));
  if (!path) return {};
  const pairs = Object.entries(parseEnv((await readText(path)).replace(/\r\n?/g, "\n")));
  // Node 20 takes a line of spaces, or an indented comment, for the start of the next name.
  return Object.fromEntries(
    pairs.flatMap(([given, value]) => {
      const name = /^\s*(?:export\s+)?([\w.-]+)\s*$/.exec(given.slice(given.lastIndexOf("\n") + 1))?.[1];
      return name ? [[name, value]] : [];
    }),
  );
}

function optionsOf(settings: z.output<typeof Settings>): EntrypointOptions {
  const { name, schedules, limits, concurrency, default_retention: kept } = settings;
  // Cloudflare allows limits beyond the most that a gate can count.
  return {
    name,
    schedules,
    maxSteps: limits?.steps,
    concurrency: concurrency?.limit && Math.min(concurrency.limit, MAX_GATE_LIMIT),
    retention:
      kept &&
      ({ successRetention: kept.success_retention, errorRetention: kept.error_retention } as Retention),
  };
}

export async function readWrangler(path: string): Promise<Wrangler> {
  const { data: config, error } = Config.safeParse(await readData(path));
  if (error)
    throw refusal(
      path,
      `is wrong at ${z.core.toDotPath(error.issues[0]?.path ?? []) || "its top level"}: ${error.issues[0]?.message}.`,
    );
  const environment = process.env.CLOUDFLARE_ENV || undefined;
  const { env: sections, ...top } = config;
  const section = environment ? sections[environment] : top;
  if (!section)
    throw refusal(path, `has no environment ${quote(environment)}. Add it, or unset CLOUDFLARE_ENV.`);
  const { vars, workflows, exports, ...others } = section;
  const standIns = Object.entries(others).flatMap(([kind, value]) =>
    bindingsIn(value, NAMED_KINDS.includes(kind)).map((name) => [
      name,
      unavailable(`env.${name}, of ${kind},`),
    ]),
  );
  const own = workflows.filter(
    ({ script_name }) => script_name === undefined || script_name === (section.name ?? top.name),
  );
  const exported = Object.entries({ ...top.exports, ...exports }).flatMap(([className, entry]) =>
    "name" in entry ? { className, options: optionsOf(entry) } : [],
  );
  const main = section.main ?? top.main;
  return {
    main: main && resolve(dirname(path), main),
    env: { ...Object.fromEntries(standIns), ...vars, ...(await secretsOf(dirname(path), environment)) },
    bindings: Object.fromEntries(workflows.map(({ binding, name }) => [binding, name])),
    workflows: [
      ...exported,
      ...own.map((entry) => ({ className: entry.class_name, options: optionsOf(entry) })),
    ],
  };
}
