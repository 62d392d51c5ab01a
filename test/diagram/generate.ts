// Writes random workflows. Every step has a name of its own, and every condition reads the input.

import fc from "fast-check";

export function randomOf(seed) {
  const numbers = fc.sample(fc.noBias(fc.nat(9999)), { seed, numRuns: 3000 });
  let next = 0;
  return () => numbers[next++ % numbers.length] / 10_000;
}

/** `random` gives numbers in [0, 1). Returns the source of a module. */
export function generate(random) {
  let count = 0;
  const helpers = [];
  const pick = (options) => options[Math.floor(random() * options.length)];
  const test = () => pick(["flip()", "!flip()"]);

  // `at` says where the code stands: how deep, in which round of a `map`, and which jumps are allowed.
  const name = (at, fails = "") => {
    const text = `${fails}s${count++}`;
    return at.round ? `\`${text}@\${${at.round}}\`` : JSON.stringify(text);
  };
  const step = (at) =>
    pick([
      () => `wf.do(${name(at)}, work)`,
      () => `wf.do(${name(at)}, { timeout: "1m" }, work)`,
      () => `wf.sleep(${name(at)}, 1)`,
      () => `wf.waitForEvent(${name(at)}, { type: "never", timeout: 1 }).catch(() => {})`,
      () => `wf.child(${name(at)}, "leaf")`,
      () => `wf.task(${name(at)}, { type: "echo" })`,
      () => `wrapped(wf, ${name(at)})`,
      () => `new Runner(wf).go(${name(at)})`,
    ])();
  const failing = (at) => `wf.do(${name(at, "!")}, { retries: { limit: 0 } }, fail)`;
  const asks = (at) => `(await wf.do(${name(at)}, () => 1), flip())`;
  const sealed = (at, more) => ({ depth: at.depth, round: at.round, jumps: ["return"], ...more });
  const jumping = (at, ...jumps) => ({ ...at, jumps: [...at.jumps, ...jumps] });
  const block = (at) => {
    const inner = { ...at, depth: at.depth + 1 };
    const length = 1 + Math.floor(random() * (at.depth === 0 ? 5 : 2));
    return `{\n${Array.from({ length }, () => statement(inner)).join("\n")}\n}`;
  };
  const loopBody = (at) => {
    const inner = jumping(at, "break", "continue");
    return `{ ${block(inner)} if (${test()}) ${pick([...inner.jumps, "continue"])}; await ${step(at)}; }`;
  };
  const branch = (at) => pick([step, step, (a) => `(async () => ${block(sealed(a))})()`, chain])(at);
  const chain = (at) => `${step(at)}.then(() => ${step(at)}).then(async () => ${block(sealed(at))})`;

  const simple = [
    (at) => `await ${step(at)};`,
    (at) => `await (${test()} ? ${step(at)} : ${step(at)});`,
    (at) => `${pick([`${test()} &&`, `${test()} ||`, "(flip() ? 1 : null) ??"])} (await ${step(at)});`,
    (at) => `if (${test()}) ${pick(at.jumps)};`,
    (at) =>
      `await Promise.${pick(["race", "any"])}([wf.do(${name(at, "?")}, work), wf.do(${name(at, "?")}, work)]);`,
    (at) =>
      `await ${failing(at)}.then(() => ${step(at)}).catch(() => ${step(at)}).finally(() => ${step(at)});`,
  ];
  const compound = [
    (at) => `if (${test()}) ${block(at)}`,
    (at) => `if (${asks(at)}) ${block(at)} else if (${asks(at)}) ${block(at)} else ${block(at)}`,
    (at) => {
      const inner = jumping(at, "break");
      return `switch (+flip() + flip()) { case 0: ${block(inner)} ${pick(["break;", ""])} case 1: ${block(inner)} break; default: ${block(inner)} }`;
    },
    (at) => `for (const x of input.items) ${loopBody(at)}`,
    (at) => `for (const x in input.items) ${loopBody(at)}`,
    (at) => `for (let i = 0; i < 2; await ${step(at)}, i++) ${loopBody(at)}`,
    (at) => `{ let left = 2; while (left-- > 0 && ${asks(at)}) ${loopBody(at)} }`,
    (at) => `{ let left = 1; do ${loopBody(at)} while (await ${step(at)}, left-- > 0); }`,
    (at) => {
      const label = `outer${count++}`;
      const body = loopBody(jumping(at, `break ${label}`, `continue ${label}`));
      return `${label}: for (const x of input.items) { for (const y of input.items) ${body} await ${step(at)}; }`;
    },
    (at) => {
      const tried = `{ ${block(jumping(at, "throw new Error()"))} if (${test()}) ${pick([`await ${failing(at)}`, "throw new Error()"])}; await ${step(at)}; }`;
      return `try ${tried} catch ${block(at)} ${pick(["", `finally ${block(at)}`])}`;
    },
    (at) => `await Promise.${pick(["all", "allSettled"])}([${branch(at)}, ${branch(at)}]);`,
    (at) => `await ${chain(at)};`,
    (at) => {
      const promise = `p${count++}`;
      return `const ${promise} = ${branch(at)}; await ${step(at)}; await (async () => ${block(sealed(at))})(); await ${promise};`;
    },
    (at) =>
      at.round
        ? `await ${step(at)};`
        : `await Promise.all(input.items.map(async (n) => ${block(sealed(at, { round: "n" }))}));`,
    (at) => {
      if (at.round) return `await ${step(at)};`;
      const body = block(sealed(at, { round: "n" }));
      return `{ const all = []; input.items.forEach((n) => { all.push((async () => ${body})()); }); await Promise.all(all); }`;
    },
    (at) => {
      if (at.round) return `await ${step(at)};`;
      const body = block(sealed(at, { round: "n" }));
      return `await wf.parallel(input.items, async (n) => ${body}, { label: ${name(at)} });`;
    },
    (at) => `await wf.do(${name(at)}, async () => ${block(sealed(at))});`,
    (at) => {
      const helper = `helper${count++}`;
      const body = block(sealed(at));
      helpers.push(`async function ${helper}({ wf, flip, input }, n) ${body}`);
      return `await ${helper}({ wf, flip, input }, ${at.round ?? 0});`;
    },
    (at) => {
      const self = `again${count++}`;
      const inner = sealed(at);
      return `const ${self} = async (left) => { await ${step(at)}; if (left > 0) await ${self}(left - 1); ${block(inner)} }; await ${self}(1);`;
    },
  ];
  const statement = (at) => pick(at.depth > 2 || random() < 0.4 ? simple : compound)(at);

  const body = block({ depth: 0, jumps: ["return"] });
  return `
    import { defineWorkflow } from "stepwell";
    const work = () => new Promise((resolve) => setTimeout(resolve, 1));
    const fail = () => { throw new Error("as planned"); };
    const wrapped = (steps, name) => steps.do(name, work);
    class Runner { constructor(wf) { this.wf = wf; } async go(name) { await this.wf.do(name, work); } }
    ${helpers.join("\n")}
    export default defineWorkflow({ meta: { name: "generated" }, async run(wf, input) {
      let flips = 0;
      const flip = () => input.bits[flips++ % input.bits.length];
      ${body}
    } });`;
}
