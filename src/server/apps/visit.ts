// What an app is told of a request, whether that came by its origin or through the API.
import { ORIGIN_HEADER } from "../../apps/guest/wire.ts";
import type { Headers } from "../../apps/relay.ts";
import type { Site } from "../../apps/site.ts";
import { headerText } from "../../flows/call.ts";
import type { Sender } from "../../values/run.ts";
import type { Caller } from "../caller.ts";
import type { Person } from "../people/people.ts";

export interface Visit {
  person?: Person;
  key?: Caller;
}

export function senderOf({ person, key }: Visit): Sender {
  if (person) return { via: "visitor", userId: person.id, email: person.email, session: true };
  return key?.who ?? { via: "visitor", userId: null, email: null, session: false };
}

export function headersFor({ app }: Site, { person, key }: Visit, url: URL): Headers {
  const email = String(person?.email ?? key?.who.email ?? "");
  return {
    host: url.host,
    [ORIGIN_HEADER]: url.origin,
    "x-wirl-app-id": app.id,
    "x-wirl-org": headerText(app.project),
    "x-wirl-user-id": String(person?.id ?? key?.who.keyId ?? ""),
    "x-wirl-user-email": headerText(email),
    // A person has no name but their address. A name is always encoded, so that an app can always decode it.
    "x-wirl-user-name": encodeURIComponent(email),
    "x-wirl-user-role": person?.role ?? "",
  };
}
