// Tells when source changes. Node's recursive watch would also walk node_modules, so each folder has its own.
import { type FSWatcher, readdirSync, readFileSync, statSync, watch } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { formatOf, SKIPPED } from "../load/load.ts";
import { reportTrouble } from "../open.ts";
import { unreadable } from "../read.ts";

export const MAX_WATCHED_FOLDERS = 2000;
/** An editor's save is often several writes. */
const SETTLE_MS = 60;

const SOURCE = /\.([cm]?[jt]s|[jt]sx)$|[\\/](tsconfig|package)\.json$/;

function folderOf(path: string): string {
  try {
    return resolve(statSync(path).isDirectory() ? path : dirname(path));
  } catch (error) {
    throw unreadable(path, error);
  }
}

export class Watcher {
  /** Data files count only if they hold workflows, so that a step which writes JSON reloads nothing. */
  private readonly known = new Set<string>();
  private readonly folders = new Map<string, FSWatcher>();
  private readonly onChange: () => void;
  private timer?: NodeJS.Timeout;

  /** The working directory is watched too, for what the workflows import. */
  constructor(paths: string[], onChange: () => void) {
    this.onChange = onChange;
    this.include(paths);
    for (const folder of [...paths, "."].map(folderOf)) this.add(folder);
  }

  include(files: string[]): void {
    for (const file of files) this.known.add(resolve(file));
  }

  close(): void {
    clearTimeout(this.timer);
    for (const watcher of this.folders.values()) watcher.close();
  }

  private add(root: string): void {
    // Nearest first, so that the limit costs only what is deepest.
    const queue = [root];
    for (const folder of queue) {
      if (this.folders.has(folder) || this.folders.size >= MAX_WATCHED_FOLDERS) continue;
      try {
        const watcher = watch(
          folder,
          (_, name) => name && !SKIPPED.test(name) && this.saw(join(folder, name)),
        );
        this.folders.set(folder, watcher.on("error", reportTrouble));
        for (const entry of readdirSync(folder, { withFileTypes: true }))
          if (entry.isDirectory() && !SKIPPED.test(entry.name)) queue.push(join(folder, entry.name));
      } catch (error) {
        reportTrouble(error);
      }
    }
  }

  /** Whether the folder held workflows. It is forgotten, as one of the same name would be another. */
  private forget(gone: string): boolean {
    const isWithin = (path: string) => join(path, "/").startsWith(join(gone, "/"));
    for (const [folder, watcher] of this.folders)
      if (isWithin(folder) && this.folders.delete(folder)) watcher.close();
    return [...this.known].some(isWithin);
  }

  private matters(path: string): boolean {
    if (SOURCE.test(path)) return true;
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats) return this.forget(path);
    if (!stats.isDirectory())
      return this.known.has(path) || !!formatOf(path)?.mark.test(readFileSync(path, "utf8"));
    this.forget(path);
    this.add(path);
    const inside = readdirSync(path).filter((name) => !SKIPPED.test(name));
    return inside.some((name) => this.matters(join(path, name)));
  }

  private saw(path: string): void {
    try {
      if (!this.matters(path)) return;
    } catch {
      // It went while it was being read, which is an event of its own.
      return;
    }
    clearTimeout(this.timer);
    this.timer = setTimeout(this.onChange, SETTLE_MS);
  }
}
