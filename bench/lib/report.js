// Turns a suite's rows into verdicts and tables.
import { availableParallelism, cpus, loadavg, totalmem } from "node:os";
import { median } from "./measure.js";

/** Progress goes to standard error, so that standard output holds only figures. */
export const note = (text) => console.error(text);

export function describeMachine() {
  const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
  const load = `load ${loadavg()[0].toFixed(2)} at the start`;
  return `${availableParallelism()} cores of ${cpus()[0]?.model}, ${memory}, Node ${process.versions.node}, ${load}`;
}

/** How many times better the first samples are than the second. */
export function timesBetter(unit, samples, others) {
  const ratio = median([samples].flat()) / median([others].flat());
  return unit.endsWith("/s") ? ratio : 1 / ratio;
}

/** Adds `figure`, `ratio`, `growth` and `met`. A target on a ratio to someone who was not measured gets no verdict. */
export function judge(row) {
  const { unit, versus, tenfold, atLeast, atMost } = row;
  const samples = [row.samples].flat();
  if (samples.length === 0 || !samples.every(Number.isFinite))
    throw new Error(`"${row.name}" has no figure.`);
  const figure = median(samples);
  const ratio = versus?.samples === undefined ? undefined : timesBetter(unit, samples, versus.samples);
  const growth = tenfold && median(tenfold) / figure;
  const judged = versus ? ratio : (growth ?? figure);
  const hasVerdict = judged !== undefined && (atLeast ?? atMost) !== undefined;
  const met = hasVerdict ? judged >= (atLeast ?? -Infinity) && judged <= (atMost ?? Infinity) : undefined;
  return { ...row, samples, figure, ratio, growth, met };
}

const number = (value) =>
  value.toLocaleString("en", value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });

function target({ atLeast, atMost, versus, tenfold, unit, isAim }) {
  if ((atLeast ?? atMost) === undefined) return "";
  const bound = atLeast === undefined ? `≤ ${number(atMost)}` : `≥ ${number(atLeast)}`;
  return `${isAim ? "aim " : ""}${bound}${versus || tenfold ? "×" : ` ${unit}`}`;
}

const COLUMNS = {
  Work: (row, above) => (row.name === above?.name ? "" : row.name),
  Contender: (row) => row.contender ?? "",
  Median: (row) => `${number(row.figure)} ${row.unit}`,
  Range: ({ samples }) =>
    samples.length > 1 ? `${number(Math.min(...samples))}–${number(Math.max(...samples))}` : "",
  "Times better than": ({ versus, ratio }) => {
    if (!versus) return "";
    return ratio === undefined ? `(${versus.name} not measured)` : `${number(ratio)}× ${versus.name}`;
  },
  "At ten times the size": ({ tenfold, growth, unit }) =>
    tenfold ? `${number(median(tenfold))} ${unit}, ${number(growth)}×` : "",
  Target: target,
  Met: ({ met, isAim }) => (met === undefined ? "" : met ? "yes" : isAim ? "no" : "NO"),
};

/** A Markdown table that also lines up on a terminal, without the columns that no row fills. */
export function table(rows) {
  const columns = Object.entries(COLUMNS)
    .map(([title, cell]) => [title, rows.map((row, index) => cell(row, rows[index - 1]))])
    .filter(([, cells]) => cells.some(Boolean))
    .map(([title, cells]) => {
      const width = Math.max(title.length, ...cells.map((cell) => cell.length));
      return [title, "-".repeat(width), ...cells].map((cell) => cell.padEnd(width));
    });
  return columns[0].map((_, line) => `| ${columns.map((cells) => cells[line]).join(" | ")} |`).join("\n");
}
