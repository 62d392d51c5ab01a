// Sign-in through an OpenID Connect provider: the code flow, with PKCE. The provider says who; the store says what they may do.
import type { Configuration } from "openid-client";
import { checkKeys, checkName, invalid } from "../../values/check.ts";
import { checkUrl, isLoopback } from "./address.ts";

export const CALLBACK_PATH = "/auth/oidc/callback";

export interface OidcOptions {
  issuer: string;
  clientId: string;
  /** Absent for a public client. */
  clientSecret?: string;
}

/** What the browser keeps between leaving for the provider and coming back. */
export interface Pending {
  state: string;
  nonce: string;
  verifier: string;
}

export function oidcInEnvironment({ env } = process): OidcOptions | undefined {
  const { STEPWELL_OIDC_ISSUER: issuer, STEPWELL_OIDC_CLIENT_ID: clientId = "" } = env;
  return issuer
    ? { issuer, clientId, clientSecret: env.STEPWELL_OIDC_CLIENT_SECRET || undefined }
    : undefined;
}

const library = () => import("openid-client");

export class Oidc {
  private readonly options: OidcOptions;
  private readonly issuer: URL;
  private readonly callback: string;
  private configuration?: Configuration;

  constructor(options: OidcOptions, publicUrl: string | undefined) {
    checkKeys(options, "oidc", ["issuer", "clientId", "clientSecret"]);
    this.issuer = checkUrl(options.issuer, "The OIDC issuer");
    if (this.issuer.protocol === "http:" && !isLoopback(this.issuer))
      throw invalid("The OIDC issuer must use https://, unless it is on this machine.");
    checkName(options.clientId, "The OIDC client's id (STEPWELL_OIDC_CLIENT_ID)");
    if (publicUrl === undefined)
      throw invalid(
        "OIDC needs the address that people come back to. Give publicUrl, or set STEPWELL_PUBLIC_URL.",
      );
    this.options = options;
    this.callback = publicUrl + CALLBACK_PATH;
  }

  async begin(): Promise<{ url: string; pending: Pending }> {
    const client = await library();
    const [state, nonce, verifier] = [
      client.randomState(),
      client.randomNonce(),
      client.randomPKCECodeVerifier(),
    ];
    const { href } = client.buildAuthorizationUrl(await this.discover(), {
      ...{ redirect_uri: this.callback, scope: "openid email", state, nonce },
      code_challenge: await client.calculatePKCECodeChallenge(verifier),
      code_challenge_method: "S256",
    });
    return { url: href, pending: { state, nonce, verifier } };
  }

  /** The person's address, if the provider has verified it: at some, anyone may claim any address. */
  async finish(query: string, { state, nonce, verifier }: Pending): Promise<string | undefined> {
    const client = await library();
    const configuration = await this.discover();
    const tokens = await client.authorizationCodeGrant(configuration, new URL(this.callback + query), {
      ...{ expectedState: state, expectedNonce: nonce, pkceCodeVerifier: verifier },
      idTokenExpected: true,
    });
    const claims = tokens.claims();
    if (!claims) return undefined;
    const { email, email_verified } = claims.email
      ? claims
      : await client.fetchUserInfo(configuration, tokens.access_token, claims.sub);
    return email_verified === true && typeof email === "string" ? email : undefined;
  }

  /** At first use, so that a provider that is down keeps no server from starting. */
  private async discover(): Promise<Configuration> {
    const client = await library();
    const { clientId, clientSecret } = this.options;
    this.configuration ??= await client.discovery(this.issuer, clientId, clientSecret, undefined, {
      execute: this.issuer.protocol === "http:" ? [client.allowInsecureRequests] : [],
    });
    return this.configuration;
  }
}
