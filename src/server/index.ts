export type { Authenticator, Caller, Scope } from "./caller.ts";
export { createHandler, type HandlerOptions } from "./handler.ts";
export { createKey, type KeyInfo, type KeyOptions, listKeys, revokeKey } from "./keys.ts";
export { type ListenOptions, listen, type Server } from "./listen.ts";
export { openApiDocument } from "./openapi.ts";
