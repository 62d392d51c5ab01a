const COLORS = new Map(
  Object.entries({
    step: "#0969da",
    task: "#0969da",
    sleep: "#6e7781",
    wait: "#9a6700",
    approval: "#bf3989",
    child: "#1a7f37",
    agent: "#8250df",
    loop: "#1b7c83",
    parallel: "#8250df",
    race: "#8250df",
    await: "#8250df",
    throw: "#cf222e",
    unknown: "#bc4c00",
  }),
);

/** The accent for a kind of label, if it has one. */
export function colorOf(kind: string): string | undefined {
  return COLORS.get(kind);
}
