// The definitions API, as both the engine and the client offer it.
import type { Json } from "../values/json.ts";

export interface DefinitionVersion {
  id: string;
  version: number;
}

export interface DefinitionInfo extends DefinitionVersion {
  description: string | null;
  createdAt: Date;
}

export interface StoredDefinition extends DefinitionInfo {
  body: Json;
}

export interface DefinitionPage {
  /** The highest version of each, by id. */
  definitions: DefinitionInfo[];
  /** Null on the last page. */
  cursor: string | null;
}

export interface Definitions {
  /** Checks and stores a JSON workflow. A body that equals a stored one gets that one's version. */
  put(definition: { id: string; body: unknown }): Promise<DefinitionVersion>;
  /** Without `version`, the highest. */
  get(id: string, options?: { version?: number }): Promise<StoredDefinition>;
  list(options?: { cursor?: string | null; limit?: number }): Promise<DefinitionPage>;
}
