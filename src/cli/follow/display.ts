// Shows a run's steps: as a live list of bounded height on a terminal, and as one line per change anywhere else.
import { formatMs } from "../../values/duration.ts";
import { clip, relative } from "../describe.ts";
import { FRAME_MS, isLive, LiveRegion } from "../live-region.ts";
import { paint, type Style, writeErr, writeOut } from "../output.ts";
import { oneLine, plural, printable } from "../text.ts";
import { isOver, type State, type Step, type Steps } from "./steps.ts";

export interface Display {
  changed(step: Step): void;
  /** Something that must stay on the screen. */
  say(word: string, text: string, style?: Style): void;
  close(): void;
}

const WORD_WIDTH = 10;
const FINISHED_SHOWN = 10;
const OPEN_SHOWN = 8;
const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";

const MARKS: Record<State, [Style, string]> = {
  running: ["cyan", "▸"],
  sleeping: ["cyan", "◷"],
  waiting: ["cyan", "◇"],
  retrying: ["yellow", "↻"],
  lost: ["yellow", "!"],
  done: ["green", "✓"],
  failed: ["red", "✗"],
  cancelled: ["dim", "-"],
};

/** Later lines are indented, so that no text of a user's can pass for a line of ours. */
function hanging(text: string, width: number): string {
  return printable(text).replaceAll("\n", `\n${" ".repeat(width)}`);
}

function plainDisplay(write: typeof writeErr): Display {
  let pending = "";
  const flush = () => {
    if (pending) write(pending);
    pending = "";
  };
  // One write for a burst of events, since a write to a file or pipe holds up the steps.
  const say = (word: string, text: string) => {
    if (!pending) setImmediate(flush);
    pending += `${`${word} `.padEnd(WORD_WIDTH)}${hanging(text, WORD_WIDTH)}\n`;
  };
  return {
    changed: ({ state, label, detail }) => say(state, detail ? `${label} (${detail})` : label),
    say,
    close: flush,
  };
}

function liveDisplay(stream: NodeJS.WriteStream, steps: Steps): Display {
  const finished: Step[] = [];
  let hidden = 0;
  let closed = false;
  const dim = (text: string) => paint("dim", text, stream);
  const line = (step: Step, mark = MARKS[step.state][1], detail = step.detail) =>
    `${paint(MARKS[step.state][0], mark, stream)} ${oneLine(step.label)}  ${dim(oneLine(detail))}`;
  const openLine = (step: Step) => {
    if (closed) return line(step);
    if (step.until)
      return line(
        step,
        undefined,
        `${step.state === "sleeping" ? "wakes" : "next attempt"} ${relative(step.until)}`,
      );
    const elapsedMs = Date.now() - step.since.getTime();
    const detail = [step.detail, elapsedMs >= 1000 && formatMs(elapsedMs)].filter(Boolean).join(", ");
    const spinner = SPINNER[Math.floor(Date.now() / FRAME_MS) % SPINNER.length];
    return line(step, step.state === "running" ? spinner : undefined, detail);
  };
  const finishedLines = () => [
    ...(hidden > 0 ? [dim(`  … ${hidden.toLocaleString("en-US")} earlier`)] : []),
    ...finished.map((step) => line(step)),
  ];
  const takeFinished = () => {
    const lines = finishedLines();
    hidden = finished.length = 0;
    return lines;
  };
  const frame = () => {
    const lines = finishedLines();
    let shown = 0;
    for (const step of steps.open.values()) {
      if (shown++ === OPEN_SHOWN) break;
      lines.push(openLine(step));
    }
    const more = steps.open.size - OPEN_SHOWN;
    if (more > 0) lines.push(dim(`  … ${more.toLocaleString("en-US")} more under way`));
    if (!closed)
      lines.push(
        dim([`${plural(steps.done, "step")} done`, clip(steps.progress)].filter(Boolean).join(" · ")),
      );
    return lines;
  };
  const region = new LiveRegion(stream, frame, takeFinished);
  return {
    changed(step) {
      if (step.state === "retrying" || step.state === "failed") region.above(line(step));
      else if (isOver(step) && finished.push(step) > FINISHED_SHOWN) {
        finished.shift();
        hidden++;
      }
    },
    say: (word, text, style = "dim") =>
      region.above(`${paint(style, word, stream)} ${hanging(text, word.length + 1)}`),
    close() {
      closed = true;
      region.close();
    },
  };
}

export function displayOn(stream: NodeJS.WriteStream, steps: Steps): Display {
  if (isLive(stream)) return liveDisplay(stream, steps);
  return plainDisplay(stream === process.stdout ? writeOut : writeErr);
}
