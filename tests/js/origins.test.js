// What a sandbox serves may run on its preview's origin, and never on the API's.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";

import { Sandbox } from "e2b";

import { launchBrowser, routingHeaders, serve } from "./browser.js";

const API = process.env.E2B_API_URL;
const PORT = 8000;
const SCRIPT = "<script>document.documentElement.setAttribute('ran-on', origin)</script>";
const PAGES = {
  "page.html": `<p id="content"></p>${SCRIPT}`,
  "page.svg": `<svg xmlns="http://www.w3.org/2000/svg"><g id="content"/>${SCRIPT}</svg>`,
};
// It asks for all that would let its pages stay behind on an origin.
const SITE = `
import http.server
class Site(http.server.SimpleHTTPRequestHandler):
    def end_headers(self):
        self.send_header("Cache-Control", "max-age=3600")
        self.send_header("Content-Security-Policy", "sandbox allow-scripts allow-same-origin")
        self.send_header("Set-Cookie", "planted=1")
        super().end_headers()
http.server.ThreadingHTTPServer(("127.0.0.1", ${PORT}), Site).serve_forever()`;

let browser, sandbox, preview;

before(async () => {
  sandbox = await Sandbox.create();
  const files = Object.entries({ ...PAGES, "serve.py": SITE });
  await sandbox.files.write(files.map(([path, data]) => ({ path, data })));
  preview = await serve(sandbox, "python3 serve.py", PORT);
  browser = await launchBrowser();
});

after(() => Promise.all([browser?.close(), sandbox?.kill()]));

async function newPage(t, options) {
  const page = await browser.newPage(options);
  t.after(() => page.close());
  return page;
}

/** What becomes of one of PAGES in the browser. A document with no origin has "null". */
async function visit(page, url) {
  await page.goto(url);
  const facts = await page.evaluate(`({
    shown: document.getElementById("content") !== null,
    ranOn: document.documentElement.getAttribute("ran-on"),
    origin,
  })`);
  return { ...facts, cookies: (await page.context().cookies()).length };
}

const INERT = { shown: true, ranOn: null, origin: "null", cookies: 0 };

for (const name of Object.keys(PAGES)) {
  test(`${name} runs on its preview's origin`, async (t) => {
    const facts = await visit(await newPage(t), `${preview}/${name}`);
    assert.deepEqual(facts, { shown: true, ranOn: preview, origin: preview, cookies: 1 });
  });

  test(`${name} does not run when reached by routing headers`, async (t) => {
    const page = await newPage(t, { extraHTTPHeaders: routingHeaders(sandbox, PORT) });
    assert.deepEqual(await visit(page, `${API}/${name}`), INERT);
  });

  test(`${name} does not run when reached by a signed URL`, async (t) => {
    const url = await sandbox.downloadUrl(name);
    assert.equal(new URL(url).origin, API);
    assert.deepEqual(await visit(await newPage(t), url), INERT);
  });
}

test("a page fetched by routing headers is not cached as the API's own", async (t) => {
  const page = await newPage(t);
  await page.goto(`${API}/page.html`); // The cache is partitioned by the site that is shown.
  const get = (init) => page.evaluate(async (it) => (await fetch("/page.html", it)).status, init);
  assert.equal(await get({ headers: routingHeaders(sandbox, PORT), cache: "reload" }), 200);
  assert.equal(await get({ cache: "force-cache" }), 404);
});
