// For tests of a server that dials: it and they run in a network that has only loopback.
import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { after } from "node:test";

// Node cannot move to another namespace, so importing this starts the test file again in one.
if (!process.env.HUTCH_TEST_PRIVATE_NETWORK) {
  const enter = ["--net", "sh", "-ec", 'ip link set lo up; exec "$@"', "sh"];
  const again = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];
  const env = { ...process.env, HUTCH_TEST_PRIVATE_NETWORK: "1" };
  process.exit(spawnSync("unshare", [...enter, ...again], { env, stdio: "inherit" }).status ?? 1);
}

const KEEPER = `
import json, sys
from server import HUTCH, Server
with Server(**json.loads(sys.argv[1])) as server:
    facts = {"url": server.url, "key": server.key, "program": str(HUTCH)}
    print(json.dumps(facts | {"operatorEnv": server.env(server.operator_key)}), flush=True)
    sys.stdin.read()`;

/** Starts a server that lasts as long as the test that calls this or, outside any, as the file. */
export async function startServer(settings, atEnd = after) {
  const keeper = spawn("python3", ["-c", KEEPER, JSON.stringify(settings)], {
    env: { ...process.env, PYTHONPATH: `${import.meta.dirname}/../support` },
    stdio: ["pipe", "pipe", "inherit"],
  });
  const exited = once(keeper, "exit");
  atEnd(async () => {
    keeper.stdin.end();
    assert.deepEqual(await exited, [0, null]);
  });
  const line = await createInterface(keeper.stdout)[Symbol.asyncIterator]().next();
  const { url, key, program, operatorEnv } = JSON.parse(line.value);

  /** Runs `hutch` as the operator, for its output. */
  const hutch = (...words) =>
    execFileSync(program, words, {
      env: { ...process.env, ...operatorEnv },
      encoding: "utf8",
      stdio: "pipe",
    });
  return { url, key, operatorKey: operatorEnv.HUTCH_API_KEY, hutch };
}
