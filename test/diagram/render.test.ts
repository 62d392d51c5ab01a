import { diagram, layout, renderMermaid, renderSvg, renderText } from "stepwell/diagram";
import { describe, expect, test } from "vitest";
import { draw, native } from "./draw.ts";
import { generate, randomOf } from "./generate.ts";

test("Mermaid joins branches, and leaves no arrow after a return", async () => {
  const graph = await draw(
    native('if (input.ok) await wf.sleep("a", 1000); else return; await wf.sleep("b", 1000)'),
  );
  const arrows = renderMermaid(graph).match(/^ +n\d+ -.*/gm);
  expect(arrows.map((line) => line.trim())).toEqual([
    "n0 --> n1",
    'n1 -->|"yes"| n2',
    'n1 -->|"no"| n3',
    "n2 --> n4",
    "n4 --> n5",
  ]);
});

test("the picture in the docs is today's", async () => {
  const { workflows } = await diagram("test/diagram/fixtures/order.ts");
  await expect(renderSvg(workflows)).toMatchFileSnapshot("../../docs/images/diagram-order.svg");
});

test("a step left running is drawn beside those that it overlaps", async () => {
  const body =
    'const p = wf.do("a", f); await wf.do("b", f); await wf.do("c", f); await p; await wf.do("d", f)';
  const { boxes } = layout(await draw(native(body)));
  const [a, b, c, d] = ["a", "b", "c", "d"].map((name) => boxes.find(({ id }) => id === `step_do:${name}`));
  expect([a.y === b.y, b.x === c.x, c.y > b.y, d.y > c.y]).toEqual([true, true, true, true]);
});

test("in generated workflows, boxes stay in the picture and never collide", async () => {
  const inside = (a, b) =>
    a.x >= b.x && a.y >= b.y && a.x + a.width <= b.x + b.width && a.y + a.height <= b.y + b.height;
  const apart = (a, b) =>
    a.x + a.width <= b.x || b.x + b.width <= a.x || a.y + a.height <= b.y || b.y + b.height <= a.y;
  for (let seed = 1; seed <= 30; seed++) {
    const { boxes, width, height } = layout(await draw(generate(randomOf(seed))));
    const faults = boxes.filter(
      (box, index) =>
        !inside(box, { x: 0, y: 0, width, height }) ||
        boxes
          .slice(0, index)
          .some((earlier) => !apart(box, earlier) && !(earlier.shape === "frame" && inside(box, earlier))),
    );
    expect(faults, `Seed ${seed}`).toEqual([]);
  }
});

describe("users' text stays text", () => {
  const text = '"]; <script>&x</script> \u001b[31m\n%%{init}%% `b` \u202e 注文';
  const drawn = () => {
    const quoted = JSON.stringify(text);
    const body = `if (input === ${quoted}) await wf.race({ [${quoted}]: () => wf.waitForEvent(${quoted}, { type: ${quoted} }) })`;
    return draw(native(body).replace('"w"', quoted));
  };
  const controls = /(?!\n)[\p{Cc}\p{Bidi_Control}]/u;

  test("in a terminal", async () => {
    const tree = renderText(await drawn());
    expect(tree).not.toMatch(controls);
    expect(tree.split("\n")).toHaveLength(6);
  });

  test("in SVG", async () => {
    const svg = renderSvg(await drawn());
    expect(svg).toContain("&#60;script&#62;&#38;x");
    expect(svg).not.toMatch(/<script|&x/);
    expect(svg).not.toMatch(controls);
  });

  test("in Mermaid", async () => {
    const chart = renderMermaid(await drawn());
    expect(chart).toContain("注文");
    expect(chart).not.toMatch(/<script|%%|`|"\];/);
    expect(chart).not.toMatch(controls);
  });

  test("as the name of a function", async () => {
    const graph = await draw(
      native('const __proto__ = () => wf.do("a", f), constructor = () => __proto__(); await constructor()'),
    );
    expect(renderText(JSON.parse(JSON.stringify(graph)))).toMatch(
      /call constructor\(\)\n.*call __proto__\(\)\n.*step a/,
    );
  });
});
