// Takes secrets and personal details out of what is exported. The run's own data is never changed.
import { decode, type Payload } from "../values/codec.ts";
import { type Json, toJson } from "../values/json.ts";

const HIDDEN = "[redacted]";

const SECRET_KEY =
  /passw(or)?d|passphrase|secret|token$|authorization|cookie|credential|(api|access|private)[-_. ]?key|card[-_. ]?(no|num)|^(cv[cv]|ssn|iban|pin)$/i;

const SECRET_KEY_IN_JSON = new RegExp(SECRET_KEY.source.replace(/[$^]/g, '"'), "i");
const NOT_PLAIN = /^~|\\/;

// Each repetition is bounded or anchored, so that matching stays linear.
const PATTERNS = [
  /-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[^-]*/g,
  /(?<=:\/\/)[^\s/@:]{0,256}:[^\s/@]{1,256}(?=@)/g,
  /[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,8}/g,
  /\b(?:Bearer|Basic) [\w.~+/=-]{8,}/g,
  /\beyJ[\w-]{8,}\.[\w.-]{8,}/g,
  /\b(?:[spr]k[-_]|gh[oprsu]_|github_pat_|xox[a-z]-|whsec_|sw_|AKIA|AIza)[\w-]{12,}/g,
  /(?<=(?:password|secret|token|api_?key)=)[^\s&"']+/gi,
  /\b[3-6]\d{3}(?:[ -]?\d){9,15}\b/g,
];

/** Most text holds nothing to hide, and one search says so. */
const ANY_PATTERN = new RegExp(PATTERNS.map(({ source }) => source).join("|"), "i");

const hide = (text: string, pattern: RegExp) => text.replace(pattern, HIDDEN);

export class Redactor {
  private readonly more: RegExp[];

  constructor(more: readonly RegExp[]) {
    this.more = more.map((pattern) => new RegExp(pattern, `${pattern.flags.replace(/[gy]/g, "")}g`));
  }

  text(text: string, subject: string | undefined): string {
    // A very short id would match by chance inside other text.
    const anonymous =
      subject !== undefined && (text === subject || subject.length > 3)
        ? text.replaceAll(subject, HIDDEN)
        : text;
    return this.more.reduce(hide, ANY_PATTERN.test(anonymous) ? PATTERNS.reduce(hide, anonymous) : anonymous);
  }

  /** The JSON of a stored value. */
  payload(payload: Payload, subject: string | undefined): string {
    // With no escapes, all that could be hidden in plain JSON shows in its text, and most has none.
    const mayPass = this.more.length === 0 && !NOT_PLAIN.test(payload) && !ANY_PATTERN.test(payload);
    if (mayPass && !SECRET_KEY_IN_JSON.test(payload) && (subject === undefined || !payload.includes(subject)))
      return payload;
    return JSON.stringify(this.value(toJson(decode(payload)), subject));
  }

  value(value: Json, subject: string | undefined): Json {
    if (typeof value === "string") return this.text(value, subject);
    if (typeof value !== "object" || value === null) return String(value) === subject ? HIDDEN : value;
    if (!Array.isArray(value)) {
      return Object.fromEntries(
        Object.entries(value).map(([key, item]) => [
          this.text(key, subject),
          SECRET_KEY.test(key) ? HIDDEN : this.value(item, subject),
        ]),
      );
    }
    // A pair is how a Map or a list of headers holds its entries.
    const [key] = value;
    if (value.length === 2 && typeof key === "string" && SECRET_KEY.test(key))
      return [this.text(key, subject), HIDDEN];
    return value.map((item) => this.value(item, subject));
  }
}
