import { Composer, type Document, isAlias, isMap, isScalar, Lexer, type Node, Parser, visit } from "yaml";
import { messageOf } from "../errors.ts";
import { MAX_VALUE_DEPTH, MAX_YAML_PARTS } from "../limits.ts";
import { isRounded } from "../rounding.ts";
import { type Mistake, repeatedKey, roundedNumber, TOO_DEEP } from "./mistakes.ts";

/** A level is a collection and, in a map, its pair. */
const MAX_PATH_LENGTH = 2 * (MAX_VALUE_DEPTH + 2);
const TOO_MANY = `The file passes the limit of ${MAX_YAML_PARTS} words, marks and aliased values. Split it, or write it as JSON.`;

/** The parser keeps about a kilobyte for each piece of text, so it is stopped as it goes. */
function* tokensOf(text: string, mistake: Mistake) {
  const parser = new Parser();
  let parts = 0;
  for (const piece of new Lexer().lex(text)) {
    if (++parts > MAX_YAML_PARTS) throw mistake(TOO_MANY, parser.offset);
    if (parser.stack.length > MAX_PATH_LENGTH) throw mistake(TOO_DEEP, parser.offset);
    yield* parser.next(piece);
  }
  yield* parser.end();
}

/** Replaces aliases and finds repeated keys, both of which take the library quadratic time. */
function resolve(document: Document, mistake: Mistake): void {
  const anchors = new Map<string, Node>();
  const at = (node: Node) => node.range?.[0] ?? 0;
  let parts = 0;
  visit(document, {
    Node(_, node, path) {
      if (++parts > MAX_YAML_PARTS) throw mistake(TOO_MANY, at(node));
      if (path.length > MAX_PATH_LENGTH) throw mistake(TOO_DEEP, at(node));
      if (isAlias(node)) {
        if (anchors.has(node.source)) return anchors.get(node.source);
        throw mistake("This alias has no anchor before it. Put text that begins with * in quotes.", at(node));
      }
      if (node.anchor) anchors.set(node.anchor, node);
      // It is visited again for each alias, by when its name may be another's.
      node.anchor = undefined;
      if (isScalar(node) && typeof node.value === "number" && isRounded(node.source ?? "", node.value))
        throw mistake(roundedNumber(node.source ?? ""), at(node));
      const keys = new Set<unknown>();
      for (const { key } of isMap(node) ? node.items : []) {
        if (!isScalar(key) || key.value === "<<") continue;
        if (keys.has(key.value)) throw mistake(repeatedKey(key.value), at(key));
        keys.add(key.value);
      }
      return undefined;
    },
  });
}

export function parseYaml(text: string, mistake: Mistake): unknown {
  const composer = new Composer({ merge: true, stringKeys: true, uniqueKeys: false });
  const [document, ...others] = composer.compose(tokensOf(text, mistake), true, text.length);
  if (!document) return null;
  // A warning is of something lost, such as the first word of `!important note`.
  const problem = document.errors[0] ?? document.warnings.find(({ code }) => code === "TAG_RESOLVE_FAILED");
  if (problem?.code === "NON_STRING_KEY")
    throw mistake("A key must be text. Put text that begins with a bracket in quotes.", problem.pos[0]);
  if (problem) throw mistake(`${problem.message}.`, problem.pos[0]);
  // A closing `---` leaves an empty document.
  const second = others.find(({ contents }) => contents?.range[0] !== contents?.range[1]);
  if (second) throw mistake("A second document begins here. Give it a file of its own.", second.range[0]);
  resolve(document, mistake);
  try {
    return document.toJS();
  } catch (error) {
    throw mistake(`${messageOf(error)}.`, 0);
  }
}
