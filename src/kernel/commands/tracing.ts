import type { Draft } from "../draft.ts";
import { SPACES, userSpanPrefix } from "../records.ts";
import type { RecordedSpan } from "../spans.ts";

/** Keeps a span that a step made, for the run's waterfall and for export. It is no part of the journal. */
export function keepSpan(draft: Draft, span: RecordedSpan): void {
  draft.change({
    space: SPACES.runData,
    key: userSpanPrefix(draft.state.id) + span.spanId,
    value: JSON.stringify(span),
  });
  draft.export(span);
}
