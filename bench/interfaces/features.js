// Every feature that the suite times. An entry holds:
//
//   name, size        `size` is the usual size and what it counts. The second store has ten times as many.
//   linear            The job itself grows with the size. Otherwise the time should not.
//   applies(site)     Whether it can be timed on this store. Default: yes.
//   given(site, n)    Sets up one call, untimed. The rest get what it gives, as `x`.
//   library(engine, x, n), http(client, x, n), or api(…) for both
//   tool(x)           An MCP tool's name and arguments.
//   cli(x)            A command's arguments. It gets `--json`, unless `prints` is a pattern for its text.
//   page(x)           A dashboard's address, and a selector that shows that it has been drawn.
//   check(result, n)  Whether the result is right.
import commands from "./commands.js";
import reading from "./reading.js";
import running from "./running.js";
import upkeep from "./upkeep.js";

export const FEATURES = [...upkeep, ...reading, ...commands, ...running].map((feature) => ({
  library: feature.api,
  http: feature.api,
  ...feature,
}));
