// An OpenID provider on loopback, whose own forms take any login.
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";
import { onTestFinished } from "vitest";
import { freePort } from "../../scripts/free-port.js";

const verified = (login) => ({ email: `${login}@example.test`, email_verified: true });

/** Gives the options of a server that uses it. `claimsOf` is asked for the `id_token`, and for `userinfo`. */
export async function openProvider(claimsOf = verified, configuration = {}) {
  const port = await freePort();
  const publicUrl = `http://127.0.0.1:${port}`;
  const http = createServer().listen(0, "127.0.0.1");
  await once(http, "listening");
  onTestFinished(() => void http.close().closeAllConnections());
  const issuer = `http://127.0.0.1:${http.address().port}`;
  const provider = new Provider(issuer, {
    clients: [
      { client_id: "stepwell", client_secret: "s3", redirect_uris: [`${publicUrl}/auth/oidc/callback`] },
    ],
    claims: { email: ["email", "email_verified", "xms_edov"] },
    conformIdTokenClaims: false,
    findAccount: (_, sub) => ({ accountId: sub, claims: (use) => ({ sub, ...claimsOf(sub, use) }) }),
    ...configuration,
  });
  // Its forms would load a font from another host.
  provider.use(async (context, next) => {
    await next();
    if (typeof context.body === "string") context.body = context.body.replace(/@import url\(.*?\);/g, "");
  });
  http.on("request", provider.callback());
  return { port, publicUrl, oidc: { issuer, clientId: "stepwell", clientSecret: "s3" } };
}
