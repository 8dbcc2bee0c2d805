// As much of a script's `tools` as versions.js uses. tools.describe.tool() gives any tool's types.
declare const tools: {
  sandbox_run(input: {
    code: string;
  }): Promise<
    | { ok: true; data: { output: string; stderr: string; exitCode: number } }
    | { ok: false; error: { code: string; message: string } }
  >;
};
