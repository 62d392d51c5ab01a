// Tells workflow code that waits for the real world from code that waits for nothing.
import { createHook } from "node:async_hooks";
import { currentScope, type Scope } from "../code/scope.ts";

interface Resource {
  hasRef?(): boolean;
}

/** These are done before the clock has settled, or never call back. */
const INSTANT = new Set(["PROMISE", "TickObject", "Microtask"]);
/** I/O that a step may be using without having opened it, such as a pooled connection. */
const SHARED_IO = /^(TCPSocketWrap|FSReq|GetAddrInfo|Connect|ProcessWrap)/;

/** The timers, requests and handles that the code of some executions has begun and that are still to call back. */
export class RealWork {
  /** The executions whose work counts. */
  readonly owners = new WeakSet<object>();
  private readonly pending = new Map<number, { scope: Scope; resource: Resource }>();
  private readonly hook = createHook({
    init: (id, type, _trigger, resource) => {
      const scope = INSTANT.has(type) ? undefined : currentScope.getStore();
      if (scope && this.owners.has(scope.owner)) this.pending.set(id, { scope, resource });
    },
    // A timer or a handle may call back many times. A request does so once.
    after: (id) => this.pending.get(id)?.resource.hasRef || this.pending.delete(id),
    destroy: (id) => this.pending.delete(id),
  }).enable();

  get underWay(): boolean {
    for (const [id, { scope, resource }] of this.pending) {
      if (scope.dead) this.pending.delete(id);
      else if (!resource.hasRef || resource.hasRef()) return true;
    }
    return false;
  }

  get sharedIo(): boolean {
    return process.getActiveResourcesInfo().some((type) => SHARED_IO.test(type));
  }

  close(): void {
    this.hook.disable();
  }
}
