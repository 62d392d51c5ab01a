// Chunks that a step sends to watchers. They are records, so that they never weigh on a replay.
import type { Payload } from "../values/codec.ts";
import type { Draft } from "./draft.ts";
import type { Operation } from "./operations.ts";
import { SPACES, sortable } from "./records.ts";

/** Without `chunk`, it takes back all that the step has sent. */
export interface StreamRecord {
  op: string;
  name: string;
  attempt: number;
  chunk?: Payload;
}

function put(draft: Draft, op: Operation, order: number, chunk?: Payload): void {
  const { id, seq } = draft.state;
  const record: StreamRecord = { op: op.id, name: op.name, attempt: op.step?.attempt ?? 0, chunk };
  draft.change({
    space: SPACES.stream,
    key: `${id}/${sortable(seq)}/${sortable(order)}`,
    value: JSON.stringify(record),
  });
}

/** Call it just before an event, so that later chunks sort after it. */
function reset(draft: Draft, op: Operation): void {
  put(draft, op, Number.MAX_SAFE_INTEGER);
}

/** `order` rises with each chunk that the run's owner sends. */
export function sendChunk(draft: Draft, op: Operation, order: number, chunk: Payload): void {
  if (!op.step?.streaming) {
    // An earlier generation may have streamed this step to its end.
    if (draft.state.generation > 0) reset(draft, op);
    draft.emit({ kind: "step.streaming", op: op.id, name: op.name, attempt: op.step?.attempt });
  }
  put(draft, op, order, chunk);
}

/** The attempt gave no result, so what it streamed is no part of one. What an agent said stays said. */
export function withdrawChunks(draft: Draft, op: Operation): void {
  if (op.step?.streaming && !op.step.turn) reset(draft, op);
}
