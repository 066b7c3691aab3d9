// Who is signed in. The token lasts as long as the tab, and is never a cookie, so no other page's request carries it.

/** @type {Role[]} */
const ROLES = ["ingest", "query", "read", "deploy", "admin", "server-admin"];

/** It sends `change` when the token or the tenant does. */
class Session extends EventTarget {
  /** @type {Identity | null} */
  identity = null;
  /** Why the last token is no longer in use. */
  refusal = "";

  get headers() {
    const [token, tenant] = [sessionStorage.getItem("token"), sessionStorage.getItem("tenant")];
    return { ...(token && { authorization: `Bearer ${token}` }), ...(tenant && { "arashi-tenant": tenant }) };
  }

  /** Whether this is `arashi run`, which has one topology and no tokens. */
  get isRun() {
    return this.identity?.token === "";
  }

  /** Whether this is the admin of a cluster. */
  get seesNodes() {
    return this.may("server-admin") && Boolean(this.identity?.node);
  }

  /** @param {Role} role */
  may(role) {
    return this.identity !== null && ROLES.indexOf(this.identity.role) >= ROLES.indexOf(role);
  }

  /** @param {string} token */
  signIn(token) {
    sessionStorage.setItem("token", token);
    this.dispatchEvent(new Event("change"));
  }

  /** @param {string} tenant Empty for the token's own. */
  actIn(tenant) {
    sessionStorage.setItem("tenant", tenant);
    this.dispatchEvent(new Event("change"));
  }

  signOut(refusal = "") {
    sessionStorage.clear();
    this.refusal = refusal;
    this.dispatchEvent(new Event("change"));
  }
}

export const session = new Session();
