import type { Command } from "commander";

const work = () => import("../people/approvals.ts");

const RUN = "only this run's, by its id or key";

export default function (program: Command): void {
  const approvals = program.command("approvals").description("list and answer what runs ask of people");
  approvals
    .command("list", { isDefault: true })
    .description("list the open requests, oldest first")
    .argument("[run]", RUN)
    .option("--cursor <cursor>", "the page after an earlier one")
    .action(async (run, options) => (await work()).list(run, options));
  approvals
    .command("answer")
    .description("be asked a run's open approvals, at a terminal")
    .argument("<run>", "the run's id or key")
    .action(async (run, options) => (await work()).answer(run, options));
}
