// Installs and builds what is missing, so that `npm start` and `npm test` work on a fresh clone.
import { execSync } from "node:child_process";
import { existsSync } from "node:fs";

const run = (command) => execSync(command, { stdio: ["ignore", 2, 2] });

// `npm ci` builds too, through the prepare script.
run(existsSync("node_modules/typescript") ? "npm run --silent build" : "npm ci --include=dev");
