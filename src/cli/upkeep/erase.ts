// `stepwell erase`
import { withApi } from "../open.ts";
import type { SharedOptions } from "../options.ts";
import { print, printResult } from "../output.ts";
import { plural } from "../text.ts";

export async function erase(subject: string, options: SharedOptions): Promise<void> {
  const erased = await withApi(options, ({ subjects }) => subjects.erase(subject));
  printResult(options, erased, () => {
    print(`Erased ${plural(erased.runsErased, "run")} and ${plural(erased.eventsErased, "parked event")}.`);
    print(erased.note, erased.runsInFlight > 0 ? "yellow" : undefined);
  });
}
