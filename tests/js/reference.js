// Executor's QuickJS runtime, in this process: what hutch's results and speed are compared with.
// As a program, it runs each line of its input as a script, and prints [seconds, outcome].
import { createInterface } from "node:readline";

import { makeQuickJsExecutor } from "@executor-js/runtime-quickjs";
import * as Effect from "effect/Effect";

export function runReference(code, { timeoutMs, invoke } = {}) {
  const invoker = { invoke: (call) => Effect.promise(async () => invoke(call)) };
  return Effect.runPromise(makeQuickJsExecutor({ timeoutMs }).execute(code, invoker));
}

if (import.meta.main) {
  for await (const code of createInterface({ input: process.stdin })) {
    const start = performance.now();
    const outcome = await runReference(code);
    console.log(JSON.stringify([(performance.now() - start) / 1000, outcome]));
  }
}
