// An E2B program: serves a page from a sandbox, and finds the server still there after a pause.
//
//   npm install e2b
//   eval "$(hutch env)"
//   node preview.mjs
import { Sandbox } from "e2b";

const sandbox = await Sandbox.create();
try {
  await sandbox.files.write("index.html", "Hello from a sandbox");
  const server = await sandbox.commands.run("python3 -m http.server 8000", { background: true });
  await server.disconnect();
  console.log(`A browser can open http://${sandbox.getHost(8000)}`);

  await sandbox.pause();
  await sandbox.connect();
  const page = await sandbox.commands.run("curl -s --retry 20 --retry-connrefused localhost:8000");
  console.log(page.stdout);
} finally {
  await sandbox.kill();
}
