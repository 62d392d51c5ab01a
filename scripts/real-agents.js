// Drives the real agents behind the presets through the built engine, against a mock model.
//   node scripts/real-agents.js [preset…]
// It installs them (over 1 GB) in a folder of its own, STEPWELL_AGENTS_DIR or ~/.cache/stepwell-agents. They run
// with an empty HOME and a cleared environment, in a network namespace that has only loopback. It needs Linux.
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readlinkSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { homedir, networkInterfaces, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as pause } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { startModel } from "./real-agents-model.js";
import { PACKAGES, SETUPS } from "./real-agents-setup.js";

const FOLDER = process.env.STEPWELL_AGENTS_DIR ?? join(homedir(), ".cache/stepwell-agents");
const ENGINE = fileURLToPath(new URL("real-agents-engine.js", import.meta.url));
const NODE_24 = join(FOLDER, "node24");

function install() {
  const run = (command, ...args) => execFileSync(command, args, { stdio: "inherit" });
  if (!existsSync(join(FOLDER, "package-lock.json"))) run("npm", "install", "--prefix", FOLDER, ...PACKAGES);
  // Codex's adapter does not start on Node 20.
  if (Number.parseInt(process.versions.node, 10) < 24 && !existsSync(NODE_24))
    run("micromamba", "create", "-y", "-p", NODE_24, "-c", "conda-forge", "nodejs=24");
}

function isolate(presets) {
  const asRoot = process.getuid() === 0 ? [] : ["--map-root-user"];
  const inside = [process.execPath, fileURLToPath(import.meta.url), "--isolated", ...presets];
  const args = [...asRoot, "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", ...inside];
  const env = { PATH: "/usr/bin:/bin:/usr/sbin", STEPWELL_AGENTS_DIR: FOLDER };
  return spawnSync("unshare", args, { env, stdio: "inherit" }).status ?? 1;
}

/** The processes whose working folder is `cwd`, which is new and so holds only this trial's. */
function processesIn(cwd) {
  const isThere = (pid) => {
    try {
      return readlinkSync(`/proc/${pid}/cwd`) === cwd;
    } catch {
      return false;
    }
  };
  return readdirSync("/proc").filter((name) => /^\d+$/.test(name) && isThere(name));
}

async function allGone(cwd) {
  for (let tries = 0; tries < 100 && processesIn(cwd).length > 0; tries++) await pause(50);
  return processesIn(cwd).length === 0;
}

/** What the model does for each task, one move a request. After its last it stops. */
function movesOf(tools, cwd) {
  const named = (pattern) => tools.find(({ name }) => pattern.test(name));
  const submit = (count) => ({ tool: named(/submit_result$/), input: { result: { count } } });
  const shellTool = named(/^(bash|exec_command|run_shell_command)$/i);
  const shell = (command) => ({
    tool: shellTool,
    input: shellTool.name === "exec_command" ? { cmd: command } : { command, description: "Run it" },
  });
  const writeTool = named(/^(write|write_file)$/i);
  const write = (name) => {
    if (!writeTool)
      return shell(`apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: ${name}\n+x\n*** End Patch\nEOF`);
    const field = writeTool.name === "write" ? "filePath" : "file_path";
    return { tool: writeTool, input: { [field]: join(cwd, name), content: "x" } };
  };
  return {
    nudged: [submit("three"), submit(3)],
    read: [shell("git diff"), submit(4)],
    forbidden: [write("forbidden.txt"), shell("touch forbidden.txt")],
    resume: ["kill", submit(5)],
    rebuild: ["kill", submit(6)],
    timeout: ["hang"],
    write: [write("granted.txt"), submit(7)],
  };
}

function makeRepository(cwd) {
  const git = (...args) => execFileSync("git", args, { cwd, stdio: "ignore" });
  mkdirSync(cwd);
  writeFileSync(join(cwd, "a.txt"), "before\n");
  git("init");
  git("add", ".");
  writeFileSync(join(cwd, "a.txt"), "a-changed-line\n");
}

async function trial(preset) {
  const root = mkdtempSync(join(tmpdir(), "stepwell-agent-"));
  const [cwd, home] = [join(root, "work"), join(root, "home")];
  const histories = {};
  const died = [];
  let engine;
  const model = await startModel((history, tools) => {
    const task = [...history.matchAll(/TASK-(\w+)/g)].at(-1)?.[1];
    histories[task] ??= [];
    const move = movesOf(tools, cwd)[task]?.[histories[task].length];
    histories[task].push(history);
    if (move === "kill") engine.kill("SIGKILL");
    return typeof move === "string" ? undefined : (move ?? { text: `Said in ${task}.` });
  });
  const { env, files = {} } = SETUPS[preset](model.url);
  const PATH = [
    join(FOLDER, "node_modules/.bin"),
    join(NODE_24, "bin"),
    dirname(process.execPath),
    "/usr/bin:/bin",
  ].join(":");
  const newHome = () => {
    rmSync(home, { recursive: true, force: true });
    mkdirSync(home);
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(dirname(join(home, name)), { recursive: true });
      writeFileSync(join(home, name), content);
    }
  };
  makeRepository(cwd);
  newHome();
  let printed = "";
  while (!printed && died.length < 3) {
    const options = { cwd, env: { ...env, PATH, HOME: home }, stdio: ["ignore", "pipe", "inherit"] };
    engine = spawn(process.execPath, [ENGINE, preset, join(root, "runs.db")], options);
    [printed] = await Promise.all([text(engine.stdout), once(engine, "exit")]);
    died.push(await allGone(cwd));
    // The second crash stands for a move to a machine that lacks the agent's files.
    if (died.length === 2) newHome();
  }
  model.close();
  const outcomes = JSON.parse(printed || "{}");
  const saw = (task, request, words) => histories[task]?.[request]?.includes(words) ?? false;
  const gave = (task, count) => outcomes[task]?.value?.count === count;
  const checks = {
    "silent turn is unanswered": outcomes.silent?.kind === "unanswered",
    "nudge comes in the same conversation": saw("nudged", 0, "Said in nudge."),
    "invalid answer is refused with its reason": saw("nudged", 1, "must be integer"),
    "valid answer is accepted": gave("nudge", 3),
    "tokens are recorded": outcomes.nudge?.usage.inputTokens > 0,
    "git diff is allowed": saw("read", 1, "a-changed-line") && gave("read", 4),
    "writes are refused": histories.forbidden?.length > 0 && !existsSync(join(cwd, "forbidden.txt")),
    "SIGKILL, then its own session is resumed":
      gave("resume", 5) && saw("resume", 1, "Said in silent.") && !saw("resume", 1, "<transcript>"),
    "SIGKILL and a new HOME, then rebuilt":
      gave("rebuild", 6) && saw("rebuild", 1, "<transcript>") && saw("rebuild", 1, "TASK-silent"),
    "finished turns are not asked again": histories.silent?.length === 1,
    "timeout ends the turn": outcomes.timeout?.kind === "timed-out" && histories.timeout?.length === 1,
    'allow: "write" grants an edit': gave("write", 7) && existsSync(join(cwd, "granted.txt")),
    "no process outlives the engine": died.length === 3 && died.every(Boolean),
  };
  for (const [name, passed] of Object.entries(checks))
    console.log(`${passed ? "pass" : "FAIL"}  ${preset}: ${name}`);
  const passed = Object.values(checks).every(Boolean);
  if (passed) rmSync(root, { recursive: true });
  else {
    writeFileSync(join(root, "requests.json"), JSON.stringify(histories));
    console.log(`${printed}Its files are kept in ${root}`);
  }
  return passed;
}

const [first, ...rest] = process.argv.slice(2);
if (first === "--isolated") {
  if (Object.keys(networkInterfaces()).some((name) => name !== "lo"))
    throw new Error("There is a network beyond loopback.");
  for (const preset of rest) if (!(await trial(preset))) process.exitCode = 1;
} else {
  const presets = first ? [first, ...rest] : Object.keys(SETUPS);
  if (presets.some((preset) => !Object.hasOwn(SETUPS, preset)))
    throw new Error(`Name any of: ${Object.keys(SETUPS).join(", ")}.`);
  install();
  process.exitCode = isolate(presets);
}
