// Settings for a process that is only a server. They are the whole process's, so `listen` leaves them alone.
import { setFlagsFromString } from "node:v8";

/**
 * Once a few hundred runs have stayed in memory, as watched ones do, V8 concludes that whatever makes a run makes
 * lasting objects. It then puts those of every brief run in the old generation, which costs a fifth of the throughput.
 */
export function tuneProcess(): void {
  setFlagsFromString("--no-allocation-site-pretenuring");
}
