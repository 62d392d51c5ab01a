// The files of a deploy, checked before any of them is stored.
import { execFile } from "node:child_process";
import { dirname } from "node:path/posix";
import { invalid } from "../values/check.ts";
import { quote, StepwellError } from "../values/errors.ts";
import { MAX_APP_BYTES, MAX_APP_FILES } from "./limits.ts";
import { MANIFEST_FILE, parseManifest } from "./manifest.ts";
import type { AppFile, Bundle } from "./records.ts";

export function checkSize(files: number, bytes: number): void {
  if (files <= MAX_APP_FILES && bytes <= MAX_APP_BYTES) return;
  throw new StepwellError(
    "value_too_large",
    `An app has at most ${MAX_APP_FILES} files and ${MAX_APP_BYTES} bytes. Deploy a folder that holds only what it runs.`,
  );
}

function checkPaths(files: AppFile[]): void {
  const folders = new Set<string>();
  const paths = new Set<string>();
  for (const { path } of files) {
    const isUnfit = (part: string) => /^\.{0,2}$|[\\\p{Cc}]/u.test(part) || Buffer.byteLength(part) > 255;
    if (path.split("/").some(isUnfit) || paths.has(path))
      throw invalid(`A file's path is ${quote(path)}. Give each file once, by its path within the app.`);
    paths.add(path);
    for (let folder = dirname(path); folder !== "."; folder = dirname(folder)) folders.add(folder);
  }
  const both = [...paths].find((path) => folders.has(path));
  if (both) throw invalid(`${quote(both)} is given as a file and as a folder. Rename one.`);
}

/** Parses the module without running it, so that a typing slip never takes a live app down. */
function checkSyntax(path: string, source: Buffer): Promise<void> {
  return new Promise((resolve, reject) => {
    const args = ["--input-type=module", "--check"];
    const child = execFile(process.execPath, args, { env: {} }, (error, _, stderr) => {
      if (!error) return resolve();
      const line = /^\[stdin\]:(\d+)/.exec(stderr)?.[1] ?? "?";
      const why = /^SyntaxError: (.*)$/m.exec(stderr)?.[1] ?? "it could not be parsed";
      reject(invalid(`${path} is not a JavaScript module. Line ${line}: ${why}.`));
    });
    child.stdin?.on("error", () => {}).end(source);
  });
}

export async function checkBundle(files: AppFile[]): Promise<Bundle> {
  checkSize(
    files.length,
    files.reduce((bytes, { content }) => bytes + Buffer.byteLength(content, "base64"), 0),
  );
  checkPaths(files);
  const read = (wanted: string, remedy: string) => {
    const file = files.find(({ path }) => path === wanted);
    if (file) return Buffer.from(file.content, "base64");
    throw new StepwellError("invalid_manifest", `The app has no file ${quote(wanted)}. ${remedy}`);
  };
  const manifest = parseManifest(read(MANIFEST_FILE, "Deploy the folder that holds it."));
  await checkSyntax(manifest.server, read(manifest.server, `Correct server in ${MANIFEST_FILE}.`));
  return { manifest, files };
}
