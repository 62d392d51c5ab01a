export type { Authenticator, Caller, Scope } from "./caller.ts";
export { storeGraphs } from "./graphs/store.ts";
export { createHandler, createNodeHandler, type HandlerOptions } from "./handler.ts";
export { createKey, type KeyInfo, type KeyOptions, listKeys, revokeKey } from "./keys.ts";
export { type ListenOptions, listen, type Server } from "./listen.ts";
export { openApiDocument } from "./openapi.ts";
export { createLink, type LinkOptions } from "./people/links.ts";
export { addPerson, listPeople, type Person, type Role, removePerson, setRole } from "./people/people.ts";
