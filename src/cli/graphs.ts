import type { Engine } from "../create-engine.ts";
import { storeGraphs } from "../server/graphs/store.ts";
import { sourceOf } from "./load/formats.ts";
import type { Loaded } from "./load/load.ts";

/** Stores the graphs of what a command has loaded. It never rejects. */
export function storeDrawings(engine: Engine, loaded: readonly Loaded[]): Promise<void> {
  return storeGraphs(
    engine,
    loaded.map((each) => ({ ...each, file: sourceOf.get(each.workflow) ?? each.file })),
  );
}
