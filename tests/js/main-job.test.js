import assert from "node:assert/strict";
import { test } from "node:test";

import { Sandbox } from "e2b";

import { createSandbox } from "./support.js";

const project = {
  "stats/__init__.py": `
def mean(values):
    return sum(values) / len(values)
`,
  "test_stats.py": `
import unittest
from stats import mean

class Mean(unittest.TestCase):
    def test_several(self):
        self.assertEqual(mean([1, 2, 6]), 3)

    def test_none(self):
        self.assertRaises(ZeroDivisionError, mean, [])
`,
  "report.py": `
import json
from stats import mean

with open("report.json", "w") as out:
    json.dump({"mean": mean(range(85))}, out)
`,
};

test("a project is uploaded and tested, its result downloaded and its sandbox killed", async (t) => {
  const cwd = "/work/project";
  const sandbox = await createSandbox(t);
  await sandbox.files.write(
    Object.entries(project).map(([name, data]) => ({ path: `${cwd}/${name}`, data })),
  );

  const tests = await sandbox.commands.run("python3 -m unittest && python3 report.py", { cwd });
  assert.match(tests.stderr, /Ran 2 tests.*\bOK\n$/s);
  assert.deepEqual(JSON.parse(await sandbox.files.read(`${cwd}/report.json`)), { mean: 42 });

  assert.equal(await Sandbox.kill(sandbox.sandboxId), true);
  assert.equal(await sandbox.isRunning(), false);
});
