// A signed URL is fetched with no key, no token and no header that names the sandbox.
import assert from "node:assert/strict";

import { createSandbox, sandboxTest } from "./support.js";

function upload(url, text) {
  const body = new FormData();
  body.append("file", new Blob([text]), "ignored.txt");
  return fetch(url, { method: "POST", body });
}

sandboxTest("a download URL finds its own sandbox's file", async (first, t) => {
  const path = "a b+c.txt";
  const sandboxes = [first, await createSandbox(t)];
  for (const sandbox of sandboxes) await sandbox.files.write(path, sandbox.sandboxId);

  for (const sandbox of sandboxes) {
    const reply = await fetch(await sandbox.downloadUrl(path, { useSignatureExpiration: 600 }));
    assert.equal(await reply.text(), sandbox.sandboxId);
  }
});

sandboxTest("a downloaded page cannot run on the server's origin", async (sandbox) => {
  await sandbox.files.write("page.html", "<script>alert(1)</script>");
  const { status, headers } = await fetch(await sandbox.downloadUrl("page.html"));
  assert.equal(status, 200);
  assert.equal(headers.get("x-content-type-options"), "nosniff");
  assert.match(headers.get("content-security-policy"), /\bsandbox\b/);
});

sandboxTest("an upload URL writes as its user", async (sandbox) => {
  const reply = await upload(await sandbox.uploadUrl("sent.txt", { user: "root" }), "sent");
  assert.deepEqual(await reply.json(), [
    { name: "sent.txt", path: "/root/sent.txt", type: "file" },
  ]);
  assert.equal(await sandbox.files.read("/root/sent.txt"), "sent");
  assert.equal((await sandbox.files.getInfo("/root/sent.txt")).owner, "root");
});

sandboxTest("an expired URL says so", async (sandbox) => {
  const reply = await fetch(await sandbox.downloadUrl("file", { useSignatureExpiration: -60 }));
  assert.deepEqual(await reply.json(), { code: 401, message: "signature is already expired" });
});

sandboxTest("a URL allows only what was signed", async (sandbox) => {
  await sandbox.files.write("file", "original");
  const url = await sandbox.downloadUrl("file", { useSignatureExpiration: 600 });
  const changes = { path: "/etc/passwd", username: "root", signature_expiration: "9999999999" };

  for (const [name, value] of Object.entries(changes)) {
    const altered = new URL(url);
    altered.searchParams.set(name, value);
    assert.equal((await fetch(altered)).status, 401, `with another ${name}`);
  }
  assert.equal((await upload(url, "overwritten")).status, 401);
  assert.equal(await (await fetch(url)).text(), "original");
});
