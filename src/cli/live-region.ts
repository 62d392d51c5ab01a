// Lines at the foot of a terminal that are redrawn in place, while everything else that is printed scrolls above.
import { writeErr, writeOut } from "./output.ts";

export const FRAME_MS = 80;

export function isLive(stream: NodeJS.WriteStream): boolean {
  return stream.isTTY === true && process.env.TERM !== "dumb";
}

export class LiveRegion {
  private readonly write: typeof writeErr;
  private readonly stream: NodeJS.WriteStream;
  private readonly render: () => string[];
  private readonly takeFinal: () => string[];
  private readonly timer = setInterval(() => this.draw(), FRAME_MS);
  private readonly outerWrite = process.stderr.write;
  private shown: string[] = [];
  /** Other output has left a line unfinished, which a frame would tear. */
  private midLine = false;

  /** `takeFinal` gives up the lines that will change no more, to be left above other output so that all is in order. */
  constructor(stream: NodeJS.WriteStream, render: () => string[], takeFinal = (): string[] => []) {
    this.takeFinal = takeFinal;
    this.stream = stream;
    this.write = stream === process.stdout ? writeOut : writeErr;
    this.render = render;
    process.stderr.write = ((...args: Parameters<typeof writeErr>) => {
      const [chunk] = args;
      this.makeWay();
      if (chunk.length > 0) this.midLine = chunk.at(-1) !== "\n" && chunk.at(-1) !== 10;
      return writeErr(...args);
    }) as typeof writeErr;
  }

  /** Prints a line that stays. */
  above(line: string): void {
    this.makeWay();
    this.endLine();
    this.write(`${line}\n`);
  }

  /** Leaves the last frame on the screen. */
  close(): void {
    clearInterval(this.timer);
    process.stderr.write = this.outerWrite;
    this.endLine();
    this.draw();
  }

  private makeWay(): void {
    if (this.midLine) return;
    this.replace(this.takeFinal());
    this.shown = [];
  }

  private endLine(): void {
    if (this.midLine) this.write("\n");
    this.midLine = false;
  }

  private draw(): void {
    // The cursor cannot go back to a line that has scrolled off the screen.
    if (!this.midLine) this.replace(this.render().slice(-Math.max(1, (this.stream.rows || 24) - 1)));
  }

  private replace(lines: string[]): void {
    if (lines.join("\n") === this.shown.join("\n")) return;
    // Line by line, since terminals move a screen that is cleared whole into their scrollback.
    const erase = "\r\x1b[A\x1b[2K".repeat(this.shown.length);
    // With wrapping off, the terminal clips long lines, so each takes one row.
    this.write(`${erase}\x1b[?7l${lines.map((line) => `${line}\n`).join("")}\x1b[?7h`);
    this.shown = lines;
  }
}
