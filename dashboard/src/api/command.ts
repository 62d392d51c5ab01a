import { useState } from "react";
import { refreshAll } from "./query.ts";

/** Runs one command at a time, and keeps its refusal for showing. */
export function useCommand() {
  const [state, setState] = useState<{ busy: boolean; error?: unknown }>({ busy: false });
  const run = async (command: () => Promise<unknown>): Promise<boolean> => {
    setState({ busy: true });
    try {
      await command();
      setState({ busy: false });
      refreshAll();
      return true;
    } catch (error) {
      setState({ busy: false, error });
      return false;
    }
  };
  return { ...state, run };
}
