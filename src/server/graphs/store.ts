// Keeps a drawing with each version of a workflow in code, so that a process without its source can show it.
import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import type { Engine } from "../../create-engine.ts";
import type { Core } from "../../engine/core.ts";
import type { Workflow } from "../../engine/workflow.ts";
import { digest } from "../../values/digest.ts";
import { type Drawing, drawFiles, noDrawing } from "./drawing.ts";

const GRAPH_SPACE = "graph";

export interface Source {
  workflow: Workflow;
  file: string;
  exportName?: string;
}

interface Stored {
  drawing: Drawing;
  /** Set by a process that drives only its own runs: what the drawing was made from. */
  fingerprint?: string;
}

const underway = new WeakMap<Core, Promise<void>>();

const idOf = ({ name, version }: Pick<Workflow, "name" | "version">) => ({
  space: GRAPH_SPACE,
  key: `${name}@${version}`,
});

async function read(core: Core, workflow: Pick<Workflow, "name" | "version">): Promise<Stored | undefined> {
  const record = await core.reader.record(idOf(workflow));
  return record && JSON.parse(record.value);
}

async function fingerprintOf({ file }: Source, { lines }: Drawing): Promise<string> {
  const files = new Set([file, ...lines.map((line) => line.file)].map((path) => resolve(path)));
  return digest(...(await Promise.all([...files].map((path) => readFile(path, "utf8").catch(() => "")))));
}

/** A process that runs only its own runs replaces no server's drawing, and draws nothing twice. */
async function isWanted(core: Core, source: Source): Promise<boolean> {
  const stored = core.roots && (await read(core, source.workflow));
  if (!stored) return true;
  return (
    stored.fingerprint !== undefined && stored.fingerprint !== (await fingerprintOf(source, stored.drawing))
  );
}

/** A graph has the name that the source spells, which is not the workflow's if that is computed or configured. */
function drawingOf(source: Source, byFile: Map<string, Drawing[]>, sources: readonly Source[]): Drawing {
  const { workflow, file, exportName = "default" } = source;
  const own = byFile.get(file) ?? [];
  const named = ({ graph }: Drawing) => graph?.name === workflow.name || graph?.class_name === exportName;
  const declared = ({ graph, lines }: Drawing) =>
    lines.some(
      ({ file, line, text }) =>
        file === graph?.at?.file && line === graph.at.line && text.split(/[^\w$]+/).includes(exportName),
    );
  const alone = sources.filter((other) => other.file === file).length === 1;
  const guesses = [
    own.filter(named),
    own.filter(declared),
    own.filter(({ graph }) => alone || !graph),
    own.length === 0 ? [...byFile.values()].flat().filter(named) : [],
  ];
  return (
    guesses.find((found) => found.length === 1)?.[0] ??
    noDrawing(`Its definition was not found in the source of ${file}.`)
  );
}

async function store(core: Core, all: readonly Source[], signal: AbortSignal): Promise<void> {
  // Those that resume from a cursor are drawn on request.
  const code = all.filter(({ workflow }) => !workflow.cursor);
  const wanted = await Promise.all(code.map((source) => isWanted(core, source)));
  const sources = code.filter((_, index) => wanted[index]);
  const files = [...new Set(sources.map(({ file }) => file))];
  const drawings = await drawFiles(files, signal);
  const byFile = new Map(files.map((file, index) => [file, drawings[index] ?? []]));
  const save = async (source: Source) => {
    const drawing = drawingOf(source, byFile, code);
    const stored: Stored = { drawing, fingerprint: core.roots && (await fingerprintOf(source, drawing)) };
    await core.committer.write([{ ...idOf(source.workflow), value: JSON.stringify(stored) }]);
  };
  await Promise.all(sources.map(save));
}

/** Never rejects, and ends when the engine closes. What cannot be drawn is stored with the reason. */
export function storeGraphs({ core }: Pick<Engine, "core">, sources: readonly Source[]): Promise<void> {
  const closing = new AbortController();
  core.onClose.push(() => closing.abort());
  const done = store(core, sources, closing.signal).catch((error) => {
    if (!core.closing && Object(error).signal !== "SIGINT") core.report(error);
  });
  underway.set(core, done);
  return done;
}

export async function storedDrawing(core: Core, workflow: Pick<Workflow, "name" | "version">) {
  await underway.get(core);
  return (await read(core, workflow))?.drawing;
}
