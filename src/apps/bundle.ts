// The files of a deploy, checked before any of them is stored.
import { dirname } from "node:path/posix";
import { invalid } from "../values/check.ts";
import { quote, StepwellError } from "../values/errors.ts";
import { MAX_APP_BYTES, MAX_APP_FILES } from "./limits.ts";
import { MANIFEST_FILE, parseManifest } from "./manifest.ts";
import { checkModules } from "./modules.ts";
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

export async function checkBundle(files: AppFile[]): Promise<Bundle> {
  checkSize(
    files.length,
    files.reduce((bytes, { content }) => bytes + Buffer.byteLength(content, "base64"), 0),
  );
  checkPaths(files);
  const contents = new Map(files.map(({ path, content }) => [path, Buffer.from(content, "base64")]));
  const read = (wanted: string, remedy: string) => {
    const content = contents.get(wanted);
    if (content) return content;
    throw new StepwellError("invalid_manifest", `The app has no file ${quote(wanted)}. ${remedy}`);
  };
  const manifest = await parseManifest(read(MANIFEST_FILE, "Deploy the folder that holds it."));
  read(manifest.server, `Correct server in ${MANIFEST_FILE}.`);
  await checkModules(manifest.server, contents);
  return { manifest, files };
}
