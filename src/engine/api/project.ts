import type { Sender } from "../../values/run.ts";
import type { Core } from "../core.ts";
import { type Approvals, approvalsApi } from "./approvals.ts";
import { cancelRun, forkRun, holdRun, inBulk, retryRun } from "./control.ts";
import { eraseSubject, type Subjects } from "./erase.ts";
import { streamRun, waitForRun, watchRun } from "./follow.ts";
import { loadRun } from "./lookup.ts";
import { getRun, listRuns, readJournal } from "./read.ts";
import { publishEvent, signalRun } from "./send.ts";
import { startMany, startRun } from "./start.ts";
import { startWithin } from "./start-within.ts";
import { readTrace } from "./trace.ts";
import type { Events, Runs } from "./types.ts";
import { why } from "./why.ts";

export interface Project {
  readonly runs: Runs;
  readonly events: Events;
  readonly approvals: Approvals;
  readonly subjects: Subjects;
}

/** The API of one project, which sees no other's runs. `from` is recorded on the events that it sends. */
export function projectApi(core: Core, project: string, from: Sender): Project {
  // The casts add only the output type, which a run's id carries and the store does not know.
  const runs: Runs = {
    start: ((options) =>
      (Object.hasOwn(Object(options), "transaction") ? startWithin : startRun)(
        core,
        project,
        options,
      )) as Runs["start"],
    startMany: ((starts) => startMany(core, project, starts)) as Runs["startMany"],
    wait: ((id, options) => waitForRun(core, project, id, options)) as Runs["wait"],
    get: ((id, options) => getRun(core, project, id, options)) as Runs["get"],
    list: (options) => listRuns(core, project, options),
    journal: (id, options) => readJournal(core, project, id, options),
    watch: (id, options) => watchRun(core, project, id, options),
    stream: (id, options) => streamRun(core, project, id, options),
    trace: (id) => readTrace(core, project, id),
    why: async (id) => why(core, await loadRun(core, project, id)),
    signal: (id, options) => signalRun(core, project, from, id, options),
    cancel: (id, options) => cancelRun(core, project, id, options),
    pause: (id) => holdRun(core, project, id, "pause"),
    resume: (id) => holdRun(core, project, id, "resume"),
    retry: (id, options) => retryRun(core, project, id, options),
    fork: (id, options) => forkRun(core, project, id, options),
    cancelMany: (filter, options) =>
      inBulk(core, project, filter, "running", (id) => runs.cancel(id, options)),
    retryMany: (filter, options) => inBulk(core, project, filter, "failed", (id) => runs.retry(id, options)),
  };
  return {
    runs,
    approvals: approvalsApi(core, project, from),
    subjects: { erase: (subject) => eraseSubject(core, project, subject) },
    events: { publish: (options) => publishEvent(core, project, from, options) },
  };
}
