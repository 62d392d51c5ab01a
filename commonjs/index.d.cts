// @ts-ignore Under "module": "node16", TypeScript does not know that Node can require an ES module.
export * from "../dist/index.js";
