// Sign-in through an OpenID Connect provider: the code flow, with PKCE. The provider says who; the store says what they may do.
import type { ClientAuth, Configuration, IDToken } from "openid-client";
import { checkKeys, checkName, invalid } from "../../values/check.ts";
import { quote } from "../../values/errors.ts";
import { checkUrl, isLoopback } from "./address.ts";
import { type Account, folded } from "./people.ts";

export const CALLBACK_PATH = "/auth/oidc/callback";

export interface OidcOptions {
  issuer: string;
  clientId: string;
  /** Absent for a public client. */
  clientSecret?: string;
  /** For a provider that does not say whether it verified an address: those in these domains count as verified. */
  trustedDomains?: string[];
}

/** Whom the provider signed in. */
export interface Identity {
  account: Account;
  email?: string;
  /** Absent when the provider does not say. */
  verified?: boolean;
}

/** What the browser keeps between leaving for the provider and coming back. */
export interface Pending {
  state: string;
  nonce: string;
  verifier: string;
}

export function oidcInEnvironment({ env } = process): OidcOptions | undefined {
  const { STEPWELL_OIDC_ISSUER: issuer, STEPWELL_OIDC_CLIENT_ID: clientId = "" } = env;
  if (!issuer) return undefined;
  const clientSecret = env.STEPWELL_OIDC_CLIENT_SECRET || undefined;
  const trustedDomains = env.STEPWELL_OIDC_TRUSTED_DOMAINS?.match(/[^\s,]+/g) ?? [];
  return { issuer, clientId, clientSecret, trustedDomains };
}

function checkDomains(domains: unknown = []): string[] {
  const isDomain = (domain: unknown) =>
    typeof domain === "string" && /^[\p{L}\d-]+(\.[\p{L}\d-]+)*$/u.test(domain);
  if (Array.isArray(domains) && domains.every(isDomain)) return domains.map(folded);
  throw invalid(
    `The trusted domains are ${quote(String(domains))}. List whole domains, such as example.test, with no @ or *.`,
  );
}

/** Microsoft Entra sends `xms_edov` in place of `email_verified`, and some providers send a boolean as text. */
function addressIn({ email, email_verified, xms_edov }: Record<string, unknown>): Omit<Identity, "account"> {
  const said = email_verified ?? xms_edov ?? undefined;
  return {
    email: typeof email === "string" ? email : undefined,
    verified: said === undefined ? undefined : said === true || said === "true",
  };
}

const library = () => import("openid-client");

export class Oidc {
  private readonly options: OidcOptions;
  private readonly issuer: URL;
  private readonly callback: string;
  private readonly trustedDomains: string[];
  private configuration?: Configuration;

  constructor(options: OidcOptions, publicUrl: string | undefined) {
    checkKeys(options, "oidc", ["issuer", "clientId", "clientSecret", "trustedDomains"]);
    this.issuer = checkUrl(options.issuer, "The OIDC issuer");
    if (this.issuer.protocol === "http:" && !isLoopback(this.issuer))
      throw invalid("The OIDC issuer must use https://, unless it is on this machine.");
    checkName(options.clientId, "The OIDC client's id (STEPWELL_OIDC_CLIENT_ID)");
    if (publicUrl === undefined)
      throw invalid(
        "OIDC needs the address that people come back to. Give publicUrl, or set STEPWELL_PUBLIC_URL.",
      );
    this.options = options;
    this.trustedDomains = checkDomains(options.trustedDomains);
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

  /** At some providers anyone may claim any address, so only a verified one may be believed. */
  async finish(query: string, { state, nonce, verifier }: Pending): Promise<Identity> {
    const client = await library();
    const configuration = await this.discover();
    const tokens = await client.authorizationCodeGrant(configuration, new URL(this.callback + query), {
      ...{ expectedState: state, expectedNonce: nonce, pkceCodeVerifier: verifier },
      idTokenExpected: true,
    });
    const claims = tokens.claims() as IDToken;
    const { issuer, userinfo_endpoint } = configuration.serverMetadata();
    let { email, verified } = addressIn(claims);
    // The code flow lets a provider keep either claim for its UserInfo endpoint.
    if ((email === undefined || verified === undefined) && userinfo_endpoint) {
      const more = addressIn(await client.fetchUserInfo(configuration, tokens.access_token, claims.sub));
      // A yes is only for the address that came with it. A no holds wherever it was said.
      const isDenied = verified === false || more.verified === false;
      if (more.email) ({ email, verified } = more);
      if (isDenied) verified = false;
    }
    // At Entra's issuer for all tenants, each token names its own tenant's, and anyone can make a tenant.
    const trusted = claims.iss === issuer ? this.trustedDomains : [];
    if (trusted.some((domain) => folded(email ?? "").endsWith(`@${domain}`))) verified ??= true;
    return { account: { issuer, clientId: this.options.clientId, subject: claims.sub }, email, verified };
  }

  /** At first use, so that a provider that is down keeps no server from starting. */
  private async discover(): Promise<Configuration> {
    const client = await library();
    const { clientId, clientSecret } = this.options;
    // A provider that lists no methods takes HTTP Basic alone.
    const withSecret: ClientAuth = (server, ...request) => {
      const posts = server.token_endpoint_auth_methods_supported?.includes("client_secret_post");
      return (posts ? client.ClientSecretPost : client.ClientSecretBasic)(clientSecret)(server, ...request);
    };
    const method = clientSecret ? withSecret : client.None();
    this.configuration ??= await client.discovery(this.issuer, clientId, undefined, method, {
      execute: this.issuer.protocol === "http:" ? [client.allowInsecureRequests] : [],
    });
    return this.configuration;
  }
}
