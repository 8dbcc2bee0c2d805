import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { buffer } from "node:stream/consumers";

import { output, sandboxTest } from "./support.js";

// Several frames long, and full of lines that begin as a multipart boundary does.
const content = Buffer.concat([
  randomBytes(1 << 20),
  Buffer.from("\r\n------formdata".repeat(9999)),
]);

const uploads = {
  "multipart bytes": () => [new Uint8Array(content).buffer],
  "a multipart blob": () => [new Blob([content])],
  "an octet stream": () => [new Blob([content]), { useOctetStream: true }],
  gzip: () => [new Blob([content]), { gzip: true }],
  "a stream": () => [new Blob([content]).stream()],
  "a gzipped stream": () => [new Blob([content]).stream(), { gzip: true }],
};

const downloads = {
  bytes: (bytes) => bytes,
  blob: (blob) => blob.bytes(),
  stream: buffer,
};

for (const [form, makeArguments] of Object.entries(uploads)) {
  sandboxTest(`a file uploaded as ${form} is exact`, async ({ files }) => {
    const { name, path, type } = await files.write("new/data.bin", ...makeArguments());
    assert.deepEqual([name, path, type], ["data.bin", "/home/user/new/data.bin", "file"]);
    assert.ok(content.equals(await files.read(path, { format: "bytes" })), "the bytes differ");
  });
}

for (const [format, toBytes] of Object.entries(downloads)) {
  sandboxTest(`a file downloaded as ${format} is exact, gzip or not`, async ({ files }) => {
    await files.write("data.bin", new Blob([content]));
    for (const gzip of [false, true]) {
      const bytes = await toBytes(await files.read("data.bin", { format, gzip }));
      assert.ok(content.equals(bytes), "the bytes differ");
    }
  });
}

sandboxTest("a write replaces all of a file, even with nothing", async ({ files }) => {
  for (const text of ["a long first version", "short ≤", ""]) {
    await files.write("file.txt", text);
    assert.equal(await files.read("file.txt"), text);
  }
});

sandboxTest("a file whose size is not known is read to its end", async ({ files }) => {
  assert.match(await files.read("/proc/version"), /^Linux version .*\n$/);
});

sandboxTest("an awkward name survives every route", async ({ files }) => {
  const name = "📄 报告 50%+.txt";
  await files.write(`/work/alone/${name}`, "alone");
  await files.write([{ path: `/work/batch/${name}`, data: "batch" }]);
  for (const folder of ["alone", "batch"]) {
    const listed = await files.list(`/work/${folder}`);
    assert.deepEqual(
      listed.map((entry) => entry.name),
      [name],
    );
    assert.equal(await files.read(listed[0].path), folder);
  }
});

sandboxTest("the acting user owns what is written, in that user's home", async (sandbox) => {
  await sandbox.files.write("~/made/file", "");
  await sandbox.files.write("made/file", "", { user: "root" });
  assert.equal(
    await output(sandbox, "sudo stat -c '%U %a' {/home/user,/root}/made{,/file}"),
    "user 755\nuser 644\nroot 755\nroot 644\n",
  );
});

sandboxTest("an entry describes its file", async (sandbox) => {
  await output(sandbox, "printf 12345 >file; chmod 640 file; touch -d @1700000000.5 file");
  assert.deepEqual(await sandbox.files.getInfo("file"), {
    name: "file",
    path: "/home/user/file",
    type: "file",
    size: 5,
    mode: 0o640,
    permissions: "-rw-r-----",
    owner: "user",
    group: "user",
    modifiedTime: new Date(1_700_000_000_500),
    symlinkTarget: undefined,
    metadata: undefined,
  });
});

sandboxTest("a link is reported with its resolved target", async (sandbox) => {
  await output(sandbox, "echo text >target; ln -s target link");
  const { type, symlinkTarget } = await sandbox.files.getInfo("link");
  assert.deepEqual([type, symlinkTarget], ["symlink", "/home/user/target"]);
  assert.equal(await sandbox.files.read("link"), "text\n");
});

sandboxTest("a listing is sorted, depth first and as deep as asked", async ({ files }) => {
  await files.write(["z", "a/y/deep", "a/x"].map((name) => ({ path: `/work/${name}`, data: "" })));
  const paths = async (depth) => (await files.list("/work", { depth })).map(({ path }) => path);
  assert.deepEqual(await paths(1), ["/work/a", "/work/z"]);
  assert.deepEqual(await paths(2), ["/work/a", "/work/a/x", "/work/a/y", "/work/z"]);
});

sandboxTest("a directory is made, moved and removed with its contents", async ({ files }) => {
  assert.equal(await files.makeDir("a/b"), true);
  assert.equal(await files.makeDir("a/b"), false);
  await files.write("a/b/file", "moved");

  assert.equal((await files.rename("a", "new/c")).path, "/home/user/new/c");
  assert.equal(await files.exists("a"), false);
  assert.equal(await files.read("new/c/b/file"), "moved");

  await files.remove("new");
  assert.equal(await files.exists("new"), false);
  await assert.doesNotReject(files.remove("new"));
});

sandboxTest("metadata follows a rename, and the next upload replaces it", async ({ files }) => {
  const written = await files.write("old", "", { metadata: { Author: "agent", stage: "1" } });
  assert.deepEqual(written.metadata, { author: "agent", stage: "1" });
  assert.deepEqual((await files.rename("old", "new")).metadata, written.metadata);
  await files.write("new", "", { metadata: { stage: "2" } });
  assert.deepEqual((await files.getInfo("new")).metadata, { stage: "2" });
});
