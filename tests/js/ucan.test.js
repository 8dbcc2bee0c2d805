// Which UCANs the server accepts, and what it looks up in order to decide.
import { startServer } from "./private-server.js";

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { tmpdir } from "node:os";
import { json } from "node:stream/consumers";
import { after, beforeEach, test } from "node:test";

import { SANDBOX, didOf, grant, headersFor, invoke, secondsFromNow, someone } from "./ucan.js";

// Stand-ins for the hosts of did:web and for ixo's indexer. The operator has not opened the last.
const SECURE = "127.0.0.2";
const PLAIN = "127.0.0.1";
const CLOSED = "127.0.0.3";
const PORT = 8443;

const directory = mkdtempSync(`${tmpdir()}/hutch-ucan-`);
const pem = `${directory}/site.pem`;
const subject = ["-subj", "/CN=site", "-addext", `subjectAltName=IP:${SECURE},IP:${CLOSED}`];
const selfSigned = ["req", "-x509", "-newkey", "ed25519", "-noenc", "-keyout", "-", ...subject];
execFileSync("sh", ["-c", 'openssl "$@" >"$0"', pem, ...selfSigned], { stdio: "pipe" });
after(() => rmSync(directory, { recursive: true }));

const answers = new Map(); // By DID: a document, or a function that is given the response.
const lookups = [];
beforeEach(() => void (lookups.length = 0));

async function answer(request, response) {
  const isIndexer = request.url === "/graphql";
  const path = request.url.replace(/(\/\.well-known)?\/did\.json$/, "").replaceAll("/", ":");
  const did = isIndexer
    ? (await json(request)).variables.id
    : `did:web:${encodeURIComponent(request.headers.host)}${path}`;
  lookups.push(did);

  const found = answers.get(did);
  if (typeof found === "function") return found(response);
  const body = isIndexer ? { data: { iids: { nodes: found ? [found] : [] } } } : found;
  response.writeHead(body ? 200 : 404).end(JSON.stringify(body));
}

for (const host of [SECURE, PLAIN, CLOSED]) {
  const tls = { key: readFileSync(pem), cert: readFileSync(pem) };
  const site = host === PLAIN ? http.createServer(answer) : https.createServer(tls, answer);
  await once(site.listen(PORT, host), "listening");
  after(() => site.close());
}

const web = (name, host = SECURE) => `did:web:${host}%3A${PORT}${name ? `:users:${name}` : ""}`;

function documentOf(did, ...signers) {
  const verificationMethod = signers.map((signer) => ({
    type: "Ed25519VerificationKey2020",
    publicKeyMultibase: signer.toDIDKey().slice("did:key:".length),
  }));
  return { id: did, verificationMethod };
}

/** Someone whose document lists another key too. */
async function published(did) {
  const signer = await someone(did);
  answers.set(did, documentOf(did, await someone(), signer));
  return signer;
}

const [user, oracle, stranger] = [await someone(), await someone(), await someone()];
const webUser = await published(web("trusted"));
const ixoOracle = await published("did:ixo:entity:trusted");
const trusted = [user, oracle, webUser, ixoOracle].map((signer) => signer.did());

const server = await startServer({
  ucan: { trusted, ixo_indexer: `https://${SECURE}:${PORT}/graphql` },
  network: { allow_private: [SECURE, PLAIN], ca_certificates: pem },
});
const SERVER = await didOf(server.url);

function listTools(headers, { url } = server) {
  return fetch(`${url}/mcp`, {
    method: "POST",
    headers: {
      ...headers,
      "Content-Type": "application/json",
      Accept: "application/json, text/event-stream",
    },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list" }),
  });
}

async function expect(status, token, words = /./, to = server) {
  const reply = await listTools(headersFor(await token), to);
  const text = await reply.text();
  assert.equal(reply.status, status, text);
  assert.match(text, words);
}

const accepted = (token) => expect(200, token, /sandbox_run/);
const refused = (token, words) => expect(401, token, words);

/** The token of the last of these, each of whom has the sandbox from the one before. */
async function chain(signers, { proof, invocation, audience = SERVER } = {}) {
  let proofs = [];
  for (const [i, holder] of signers.slice(1).entries()) {
    proofs = [await grant(signers[i], holder, { proofs, ...(i === 0 && proof) })];
  }
  return invoke(signers.at(-1), audience, proofs, invocation);
}

const tenants = (of = server) => JSON.parse(of.hutch("tenant", "ls", "--json")).map((t) => t.name);

test("the server's DID is that of its own address, whatever Host says", async () => {
  const request = http.get(`${server.url}/.well-known/did.json`, { headers: { Host: "a.test" } });
  const [response] = await once(request, "response");
  assert.equal((await json(response)).id, `did:web:127.0.0.1%3A${new URL(server.url).port}`);
});

test("a token works again and again, with or without X-Auth-Type, and keys still do", async () => {
  const token = await chain([user, stranger]);
  await Promise.all([accepted(token), accepted(token), accepted(token)]);
  for (const bearer of [token, server.key]) {
    assert.equal((await listTools({ Authorization: `Bearer ${bearer}` })).status, 200);
  }
  await refused(server.key, /UCAN is refused/);
});

test("a token opens no route but an agent's", async () => {
  const headers = headersFor(await chain([user, oracle]));
  for (const path of ["/v2/sandboxes", "/v1/tenants"]) {
    assert.equal((await fetch(server.url + path, { headers })).status, 401);
  }
});

test("the root or the invoker must be trusted, and one in between is not enough", async () => {
  const other = await someone();
  await accepted(chain([oracle]));
  await accepted(chain([other, oracle]));
  await refused(chain([stranger]), /ucan.trusted/);
  await refused(chain([other, stranger]), /ucan.trusted/);
  await refused(chain([other, user, stranger]), /ucan.trusted/);
  assert.ok(!tenants().includes(stranger.did()));
});

test("every link must be in its time", async () => {
  for (const link of ["proof", "invocation"]) {
    const dated = (times) => chain([user, oracle], { [link]: times });
    await accepted(dated({ notBefore: secondsFromNow(-5), expiration: secondsFromNow(600) }));
    await refused(dated({ expiration: secondsFromNow(0) }), /has expired/);
    await refused(dated({ notBefore: secondsFromNow(600) }), /not valid yet/);
  }
});

test("a token for another server, or with another's proof, is refused", async () => {
  await refused(chain([user, oracle], { audience: "did:web:other.test" }), /addressed to/);
  await refused(invoke(stranger, SERVER, [await grant(user, oracle)]), /was given to/);
  await refused(invoke(oracle, SERVER, [(await grant(user, oracle)).cid]), /does not include/);
});

test("an altered token is refused, as is a link signed with another's key", async () => {
  const bytes = Buffer.from(await chain([user, oracle]), "base64");
  bytes[bytes.indexOf("nonce")] ^= 1;
  await refused(bytes.toString("base64"), /does not match its CID/);
  for (const token of ["", "!", "AAAA", "A".repeat(20_000)]) await refused(token);

  const middle = await someone();
  const signers = [user, middle, oracle];
  for (const [i, signer] of signers.entries()) {
    const forged = signers.with(i, stranger.withDID(signer.did()));
    await refused(chain(forged), new RegExp(`not that of ${signer.did()}`));
  }
});

test("a proof must cover what is claimed", async () => {
  const claiming = (claimed, ...granted) =>
    chain([user, oracle], {
      proof: { capabilities: granted },
      invocation: { capabilities: [claimed].flat() },
    });
  const everything = { ...SANDBOX, can: "*" };
  const skills = { can: "skills/*", with: "ixo:skills" };

  await accepted(claiming(SANDBOX, skills, { ...SANDBOX, nb: {} }));
  await accepted(claiming(SANDBOX, { can: "*", with: "ucan:*" }));
  await accepted(claiming(everything, everything));
  await accepted(claiming([skills, everything, SANDBOX], SANDBOX));
  await refused(claiming(everything, SANDBOX), /has not granted/);
  await refused(claiming([skills, SANDBOX], skills), /has not granted/);
  await refused(claiming(skills, skills), /must invoke/);
  for (const less of [
    { can: "sandbox/run" },
    { can: "sand/*" },
    { with: "ixo:*" },
    { nb: { a: 1 } },
  ]) {
    await refused(claiming(SANDBOX, { ...SANDBOX, ...less }), /has not granted/);
  }
});

test("facts of every type are signed as ucanto signs them", async () => {
  const fact = {
    text: 'é😀"\\/\n\x1f\x7f',
    numbers: [0, -1, 2 ** 40, 2 ** 60, 0.1, -1.5e-7, 1e-6, 1e21, 123456.789],
    bytes: new Uint8Array([251, 255, 0, 1]),
    link: (await grant(user, oracle)).cid,
    nested: { zz: null, b: [true, false], aaa: {} },
  };
  await accepted(chain([user, oracle], { invocation: { facts: [fact], nonce: "n" } }));
  await accepted(chain([user, oracle], { invocation: { facts: [], expiration: Infinity } }));
});

test("the root is that of the proof that holds, not of the first", async () => {
  const [victim, real] = [await someone(), await someone()];
  const forged = await grant(stranger.withDID(victim.did()), oracle);
  await accepted(invoke(oracle, SERVER, [forged, await grant(real, oracle)]));
  assert.ok(tenants().includes(real.did()));
  assert.ok(!tenants().includes(victim.did()));
});

test("a chain's length is bounded, and so is the search among many", async () => {
  await accepted(chain([user, ...Array(7).fill(stranger)]));
  await refused(chain([user, ...Array(8).fill(stranger)]), /more than 8 links/);

  // Each level triples the chains that are tried before the good one.
  const afterMaze = async (levels) => {
    let maze = await grant(stranger, stranger);
    while (levels-- > 0) maze = await grant(stranger, stranger, { proofs: [maze, maze, maze] });
    return invoke(stranger, SERVER, [maze, await grant(user, stranger)]);
  };
  await accepted(afterMaze(2));
  await refused(afterMaze(3), /too many proofs/);
});

test("did:web and did:ixo are looked up once, and then remembered", async () => {
  const long = web("x".repeat(150));
  for (const did of [web("a"), web(), web("a", PLAIN), long, `${long}y`, "did:ixo:ixo1a"]) {
    const before = tenants().length;
    const token = await chain([await published(did), oracle]);
    await accepted(token);
    await accepted(token);
    await refused(chain([await someone(did), oracle]), /signature is not/);
    assert.deepEqual(lookups.splice(0), [did]);
    assert.equal(tenants().length, before + 1);
  }
});

test("a stranger's token makes the server look up no DID of the stranger's choosing", async () => {
  const [first, second] = [await published(web("lure")), await published("did:ixo:lure")];
  const posingAs = (signer) => stranger.withDID(signer.did());
  await refused(chain([first, second]), /ucan.trusted/);
  await refused(chain([first, user, second]), /ucan.trusted/);
  await refused(chain([posingAs(user), first, second]), /signature is not/);
  await refused(chain([first, second, posingAs(oracle)]), /signature is not/);
  await refused(chain([first, posingAs(second), posingAs(oracle)]), /signature is not/);
  await refused(chain([user, posingAs(oracle), first]), /signature is not/);
  assert.deepEqual(lookups, []);

  await refused(chain([posingAs(webUser), first]), /signature is not/);
  await refused(chain([second, posingAs(ixoOracle)]), /signature is not/);
  assert.deepEqual(lookups, [webUser.did(), ixoOracle.did()]);
  await accepted(chain([webUser, first]));
  await accepted(chain([second, ixoOracle]));
});

test("a did:web at a private address is not dialled", async () => {
  await refused(chain([await published(web("a", CLOSED)), oracle]), /allow_private/);
  assert.deepEqual(lookups, []);
});

test("a lookup that fails refuses the token, and is not remembered", async () => {
  const elsewhere = { Location: `http://${PLAIN}:${PORT}/did.json` };
  const faults = [
    [undefined, /answers 404|does not know/],
    [documentOf(web("other"), stranger), /no document with that id/],
    [(response) => response.writeHead(500).end(), /finding the keys/],
    [(response) => response.writeHead(302, elsewhere).end(), /redirects|malformed/],
    [(response) => response.end(" ".repeat(300_000)), /document|reply/],
    [(response) => response.write("{"), /timed out|Timeout/],
  ];
  const tryEach = async (did) => {
    const token = await chain([await published(did), oracle]);
    const document = answers.get(did);
    for (const [fault, words] of faults) {
      answers.set(did, fault);
      await refused(token, words);
    }
    answers.set(did, document);
    await accepted(token);
  };
  await Promise.all([web("flaky"), "did:ixo:flaky"].map(tryEach));
  await refused(chain([await someone("did:other:a"), oracle]), /this server knows/);
});

test("the operator blocks and erases a root by the name that is listed", async () => {
  for (const root of [await someone(), await published(web("z".repeat(100)))]) {
    const token = await chain([root, oracle]);
    await accepted(token);
    const name = tenants().at(-1);
    assert.ok(root.did().startsWith(name.split("~")[0]));

    server.hutch("tenant", "block", name);
    await expect(403, token, /blocked/);
    server.hutch("tenant", "unblock", name);
    await accepted(token);
    server.hutch("tenant", "erase", name);
    assert.ok(!tenants().includes(name));
    assert.throws(() => server.hutch("key", "create", "k", "--tenant", name), /tenant's name/);
  }
});

test("a trusted invoker brings in roots up to the cap, which binds no trusted root", async (t) => {
  const ucan = { trusted: [user.did(), oracle.did()], max_tenants: 2 };
  const small = await startServer({ ucan }, (end) => t.after(end));
  const audience = await didOf(small.url);
  const statusOf = async (root) =>
    (await listTools(headersFor(await chain([root, oracle], { audience })), small)).status;

  const roots = await Promise.all(Array.from({ length: 6 }, () => someone()));
  const statuses = await Promise.all(roots.map(statusOf));
  assert.deepEqual(statuses.toSorted(), [200, 200, 403, 403, 403, 403]);
  assert.equal(await statusOf(user), 200);
  assert.deepEqual(await Promise.all(roots.map(statusOf)), statuses);
});

test("UCAN is off until someone is trusted", async (t) => {
  const plain = await startServer({}, (end) => t.after(end));
  assert.equal((await fetch(`${plain.url}/.well-known/did.json`)).status, 404);
  const audience = `did:web:${encodeURIComponent(new URL(plain.url).host)}`;
  await expect(401, chain([user, oracle], { audience }), /ucan.trusted/, plain);
});
