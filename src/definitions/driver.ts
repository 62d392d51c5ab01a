// Everything that the library loads at first use.
export { check, compile } from "./compile.ts";
export { DefinitionExecution } from "./execution.ts";
export { rewind } from "./rewind.ts";
