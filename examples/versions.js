// A code-mode script: calls a tool three times at once, and gives back only what matters.
//
//   hutch js versions.js
/* global tools */
export default async function versions() {
  /** @param {string} program */
  async function versionOf(program) {
    const run = await tools.sandbox_run({ code: `${program} --version` });
    if (!run.ok) throw new Error(run.error.message);
    return [program, run.data.output.match(/\d+(\.\d+)+/)?.[0]];
  }

  return Object.fromEntries(await Promise.all(["python3", "node", "git"].map(versionOf)));
}
