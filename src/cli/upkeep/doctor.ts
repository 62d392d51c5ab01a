// `stepwell doctor`
import { examineRuns } from "../../engine/api/examine.ts";
import { isPostgresUrl } from "../../store/open.ts";
import { examineFile } from "../../store/sqlite/upkeep.ts";
import { type Finding, finding } from "../../store/upkeep.ts";
import { invalid } from "../../values/check.ts";
import { hasCode, quote } from "../../values/errors.ts";
import { EXIT } from "../exit.ts";
import { dbOf, withEngine } from "../open.ts";
import type { SharedOptions } from "../options.ts";
import { print, printResult } from "../output.ts";

export async function doctor(options: SharedOptions & { freeDiskGb?: string }): Promise<void> {
  const { freeDiskGb } = options;
  if (freeDiskGb !== undefined && !/^\d+(\.\d+)?$/.test(freeDiskGb))
    throw invalid(`--free-disk-gb is ${quote(freeDiskGb)}. Give a number of gigabytes, such as 40 or 2.5.`);
  const freeBytes = freeDiskGb === undefined ? undefined : Number(freeDiskGb) * 1e9;
  const db = dbOf(options);
  const findings: Finding[] = [];
  try {
    await withEngine(options, {}, async ({ core }) => {
      const examineStore = isPostgresUrl(db)
        ? (await import("../../store/postgres/upkeep.ts")).examineServer
        : examineFile;
      findings.push(...(await examineStore(db, freeBytes)));
      findings.push(...(await examineRuns(core)));
    });
  } catch (error) {
    if (hasCode(error, "store_too_new"))
      findings.push(finding("format", "It is newer than this release reads.", error.message));
    else if (hasCode(error, "store_failed"))
      findings.push(finding("integrity", "The store cannot be read.", error.message));
    else throw error;
  }
  printResult(options, { findings }, () => {
    for (const { check, detail, remedy } of findings) {
      print(`${remedy ? "FIX" : "ok "}  ${check.padEnd(12)} ${detail}`, remedy ? "red" : undefined);
      if (remedy) print(`${" ".repeat(18)}${remedy}`);
    }
  });
  if (findings.some(({ remedy }) => remedy)) process.exitCode = EXIT.failed;
}
