import { currentScope } from "./scope.ts";

let guarding = false;

/**
 * A promise that workflow code forgot, such as `items.forEach(async …)` with a step that fails, would end the
 * host process. Its rejection goes to the engine's `onError` instead. All others are left to Node's rules.
 */
export function containRejections(): void {
  if (guarding) return;
  guarding = true;
  const flags = [...process.execArgv, process.env.NODE_OPTIONS].join(" ");
  const fatal = !/--unhandled-rejections[= ](warn|none)/.test(flags);
  process.on("unhandledRejection", (reason) => {
    const execution = currentScope.getStore()?.owner;
    if (execution) execution.forgotten(reason);
    else if (fatal && process.listenerCount("unhandledRejection") === 1) throw reason;
  });
}
