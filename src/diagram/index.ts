export * from "./browser.ts";
export { drawDefinition } from "./definition.ts";
export { type DiagramOptions, diagram } from "./diagram.ts";
export { SourceSyntaxError } from "./errors.ts";
