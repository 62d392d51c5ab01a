// The rules that the engine's own `signal`, `retry` and `fork` follow for a flow's run.
export { rewind } from "./rewind.ts";
export { signal } from "./send.ts";
