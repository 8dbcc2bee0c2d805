// Mints UCANs with ucanto, as ixo's own library does.
import { randomUUID } from "node:crypto";

import { Delegation, delegate } from "@ucanto/core";
import { ed25519 } from "@ucanto/principal";

export const SANDBOX = { can: "sandbox/*", with: "ixo:sandbox" };

export const secondsFromNow = (seconds) => Math.floor(Date.now() / 1000) + seconds;

/** Someone with a new key, who goes by `did` or else by that key. */
export async function someone(did) {
  const signer = await ed25519.generate();
  return did ? signer.withDID(did) : signer;
}

/** A delegation of the sandbox, without expiry, unless `changes` say otherwise. */
export function grant(issuer, audience, changes = {}) {
  return delegate({ issuer, audience, capabilities: [SANDBOX], expiration: Infinity, ...changes });
}

/** The token for an invocation of the service whose DID is `audience`. */
export async function invoke(issuer, audience, proofs, changes = {}) {
  const usual = { proofs, expiration: secondsFromNow(3600), facts: [{ nonce: randomUUID() }] };
  const invocation = await grant(issuer, { did: () => audience }, { ...usual, ...changes });
  return Buffer.from((await Delegation.archive(invocation)).ok).toString("base64");
}

export const headersFor = (token) => ({ Authorization: `Bearer ${token}`, "X-Auth-Type": "ucan" });

export async function didOf(url) {
  return (await (await fetch(new URL("/.well-known/did.json", url))).json()).id;
}
