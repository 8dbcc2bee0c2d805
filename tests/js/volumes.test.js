import assert from "node:assert/strict";
import { randomBytes, randomUUID } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";

import { Sandbox, Volume, VolumeNotFoundError, VolumePathNotFoundError } from "e2b";

import { output } from "./support.js";

/** Declares a test whose body is given a volume of its own. */
function volumeTest(name, body) {
  test(name, async (t) => {
    const volume = await Volume.create(`test-${randomUUID()}`);
    t.after(() => Volume.destroy(volume.volumeId));
    await body(volume);
  });
}

const paths = (entries) => entries.map(({ path }) => path).sort();

volumeTest("a volume is listed and found until it is destroyed", async (volume) => {
  const { volumeId, name, token } = volume;
  await volume.writeFile("/note", "kept");
  assert.ok((await Volume.list()).some((it) => it.volumeId === volumeId && it.name === name));
  assert.equal((await Volume.getInfo(volumeId)).token, token);
  assert.equal(await (await Volume.connect(volumeId)).readFile("/note"), "kept");
  await assert.rejects(Volume.create(name), /already/);
  await assert.rejects(new Volume(volumeId, name, "wrong").readFile("/note"), /token/);

  assert.equal(await Volume.destroy(volumeId), true);
  assert.equal(await Volume.destroy(volumeId), false);
  await assert.rejects(Volume.connect(volumeId), VolumeNotFoundError);
});

volumeTest("a volume's file is exact in every form, both ways", async (volume) => {
  const content = randomBytes(5 << 20);
  const blob = new Blob([content]);
  const path = "/é +%20?&#";
  for (const data of [content, new Uint8Array(content).buffer, blob, blob.stream()]) {
    assert.equal((await volume.writeFile(path, data, { force: true })).size, content.length);
    assert.ok(content.equals(await volume.readFile(path, { format: "bytes" })));
  }
  assert.ok(content.equals(await (await volume.readFile(path, { format: "blob" })).bytes()));
  assert.ok(content.equals(await buffer(await volume.readFile(path, { format: "stream" }))));
  await volume.writeFile("/empty", "");
  assert.equal(await volume.readFile("/empty"), "");
  assert.deepEqual(paths(await volume.list("/")), ["/empty", path]);
});

volumeTest("a volume's directories and metadata can be managed", async (volume) => {
  const made = await volume.makeDir("/a/b", { force: true, uid: 7, gid: 8, mode: 0o750 });
  assert.deepEqual([made.type, made.uid, made.gid, made.mode], ["directory", 7, 8, 0o750]);
  assert.ok(Math.abs(made.mtime - Date.now()) < 600_000);
  await volume.writeFile("/a/b/note", "text");
  await assert.rejects(volume.writeFile("/a/b/note", "again"), /already exists/);
  await volume.updateMetadata("/a/b/note", { mode: 0o600 });
  assert.equal((await volume.getInfo("/a/b/note")).mode, 0o600);
  assert.deepEqual(paths(await volume.list("/", { depth: 2 })), ["/a", "/a/b"]);

  await volume.remove("/a");
  assert.equal(await volume.exists("/a"), false);
  for (const call of ["readFile", "list", "getInfo", "remove"]) {
    await assert.rejects(volume[call]("/a"), VolumePathNotFoundError);
  }
});

volumeTest("a stream that fails leaves a volume's file as it was", async (volume) => {
  await volume.writeFile("/note", "kept");
  async function* failing() {
    for (let i = 0; i < 8; i++) yield randomBytes(1 << 20);
    throw new Error("the source broke");
  }
  await assert.rejects(volume.writeFile("/note", ReadableStream.from(failing()), { force: true }));
  assert.equal(await volume.readFile("/note"), "kept");
});

volumeTest("a mounted volume is shared, and outlives its sandboxes", async (volume) => {
  await volume.writeFile("/note", "api\n");
  const sandboxes = await Promise.all(
    [volume, volume.name].map((it) => Sandbox.create({ volumeMounts: { "/data": it } })),
  );
  try {
    for (const sandbox of sandboxes) await output(sandbox, "whoami >>/data/note");
    const { volumeMounts } = await sandboxes[0].getInfo();
    assert.deepEqual(volumeMounts, [{ name: volume.name, path: "/data" }]);
    await assert.rejects(Volume.destroy(volume.volumeId), /kill that first/);
  } finally {
    await Promise.all(sandboxes.map((sandbox) => sandbox.kill()));
  }
  assert.equal(await volume.readFile("/note"), "api\nuser\nuser\n");
});
