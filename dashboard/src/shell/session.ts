// Who is signed in. It decides only what is shown: the server checks every call.
import { createContext, use } from "react";
import { allows, type Scope } from "../../../src/server/caller.ts";
import type { Sender } from "../../../src/values/run.ts";

export interface Me {
  who: Sender | null;
  role: string | null;
  project: string | null;
  scopes: Scope[];
  oidc: boolean;
  dev: boolean;
  /** In `stepwell dev`: when the code was last loaded, and why the last save was not. */
  loadedAt: Date | null;
  problem: string | null;
}

export type Session = Me & { who: Sender; project: string };

export const SessionContext = createContext<Session | undefined>(undefined);

export const useSession = () => use(SessionContext) as Session;

export const useMay = (scope: Scope) => allows(useSession(), scope);
