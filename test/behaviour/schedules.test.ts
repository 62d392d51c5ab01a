import { describe, expect, it } from "vitest";
import { z } from "zod";
import { skippingClock, until } from "../support/engine.ts";
import { stores } from "../support/stores.ts";
import { caught, deploy, fail, flow, refusal, wait } from "./app.ts";

describe.each(stores)("schedules on $name", (store) => {
  const tickOf = (tick) => tick.toISOString();
  const scheduled = (schedule, run = () => {}) =>
    flow(run, { schedules: [{ name: "job", cron: "0 * * * *", input: tickOf, ...schedule }] });
  const inputs = async (app) => (await app.runs.list({ limit: 1000 })).runs.map(({ input }) => input).sort();
  const nextAt = async (app) =>
    JSON.parse((await app.engine.core.store.scan({ space: "schedule:flow", limit: 1 }))[0].value).nextAt;
  const at = (time) => `2031-01-01T${time}:00.000Z`;
  const clockAt = (time) => skippingClock(Date.parse(time));

  /** Passes through each tick until `end`. */
  async function runUntil(app, clock, end) {
    for (let tick = await nextAt(app); tick <= Date.parse(end); tick = await nextAt(app)) {
      clock.skipTo(tick);
      await until(async () => (await nextAt(app)) > tick);
    }
  }

  it.each([
    ["moves a missing time forward", "30 2 * * *", "2027-03", ["13T07:30", "14T07:00", "15T06:30"]],
    [
      "fires a repeated time on its first occurrence",
      "30 1 * * *",
      "2027-11",
      ["06T05:30", "07T05:30", "08T06:30"],
    ],
  ])("%s when the clocks change", async (_, cron, month, ticks) => {
    const clock = clockAt(`${month}-${ticks[0].slice(0, 2)}T00:00Z`);
    const app = await deploy(store, scheduled({ cron, timezone: "America/New_York" }), { clock });
    await runUntil(app, clock, `${month}-${ticks[2].slice(0, 2)}T23:00Z`);
    expect(await inputs(app)).toEqual(ticks.map((tick) => `${month}-${tick}:00.000Z`));
  });

  it("starts one run for each schedule and tick, on two nodes of which one restarts", async () => {
    const clock = clockAt(at("00:30"));
    const schedules = ["a", "b"].map((name) => ({
      name,
      cron: "0 * * * *",
      input: (tick) => `${tickOf(tick)} ${name}`,
    }));
    const app = await deploy(
      store,
      flow(() => {}, { schedules }),
      { clock },
    );
    await app.join();
    const hours = ["01:00", "02:00", "03:00"];
    for (const [index, hour] of hours.entries()) {
      clock.skipTo(at(hour));
      await app.restart();
      await until(async () => (await inputs(app)).length >= 2 * (index + 1));
    }
    expect(await inputs(app)).toEqual(hours.flatMap((hour) => [`${at(hour)} a`, `${at(hour)} b`]));
  });

  it.each([
    [undefined, ["03:00", "04:00"]],
    ["all", ["01:00", "02:00", "03:00", "04:00"]],
    ["none", ["04:00"]],
  ])("follows missed: %s for the ticks that passed while no node was up", async (missed, hours) => {
    const clock = clockAt(at("00:30"));
    const app = await deploy(store, scheduled({ missed }), { clock });
    await app.engine.close();
    clock.skipTo(at("03:30"));
    await app.restart();
    await runUntil(app, clock, at("04:00"));
    expect(await inputs(app)).toEqual(hours.map(at));
  });

  it.each([
    [undefined, ["01:00", "02:00", "03:00"]],
    ["skip", ["01:00", "03:00"]],
  ])("follows overlap: %s while the last run is unfinished", async (overlap, hours) => {
    const clock = clockAt(at("00:30"));
    const app = await deploy(
      store,
      scheduled({ overlap }, (wf) => wait(wf, "go")),
      { clock },
    );
    await runUntil(app, clock, at("02:00"));
    await app.runs.cancelMany({});
    await runUntil(app, clock, at("03:00"));
    expect(await inputs(app)).toEqual(hours.map(at));
  });

  it("follows a deploy that changes a schedule, or drops it", async () => {
    const clock = clockAt(at("00:30"));
    const app = await deploy(store, scheduled({}), { clock });
    await app.restart(scheduled({ cron: "15 * * * *" }));
    await runUntil(app, clock, at("02:00"));
    expect(await inputs(app)).toEqual([at("01:15")]);
    await app.restart(flow(() => {}));
    expect(await app.engine.core.store.scan({ space: "schedule:flow", limit: 1 })).toEqual([]);
  });

  it("reports a tick whose input cannot be made, and goes on to the next", async () => {
    const clock = clockAt(at("00:30"));
    const reported = [];
    const input = (tick) => (tickOf(tick) === at("01:00") ? fail() : tickOf(tick));
    const app = await deploy(store, scheduled({ input, missed: "all" }), {
      clock,
      onError: (error) => reported.push(error.message),
    });
    await runUntil(app, clock, at("02:00"));
    expect(await inputs(app)).toEqual([at("02:00")]);
    expect(reported).toEqual([expect.stringMatching(/"job" of flow.*boom/)]);
  });

  it.each([
    [{ cron: "61 * * * *" }, /"job" of flow \("61 \* \* \* \*"/],
    [{ cron: "every day" }, /"every day"/],
    [{ cron: "2031-01-01T00:00:00" }, /five fields/],
    [{ cron: "0 0 30 2 *" }, /never comes due/],
    [{ timezone: "Mars/Olympus" }, /Mars\/Olympus/],
  ])("refuses %o by name", async (schedule, text) => {
    expect(await caught(deploy(store, scheduled(schedule)))).toEqual(refusal("invalid_schedule", text));
  });

  it("refuses at start-up a schedule whose fixed input does not fit", async () => {
    const code = flow(() => {}, {
      input: z.number(),
      schedules: [{ name: "job", cron: "0 0 * * *", input: "text" }],
    });
    expect(await caught(deploy(store, code))).toEqual(refusal("invalid_schedule", /"job".*schema/));
  });
});
