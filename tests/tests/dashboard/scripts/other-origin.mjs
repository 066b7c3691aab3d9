import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { browse, follow, given, openTab, query, sees, signIn } from "./browser.mjs";

const other = createServer((_, response) => response.setHeader("content-type", "text/html").end("<p>Elsewhere"));
await once(other.listen(0, "127.0.0.1").unref(), "listening");

/** In the other page. Says of each request whether its answer could be read. */
async function reach({ url, token }) {
  const post = { method: "POST", body: '{"line":"a"}', credentials: "include" };
  const requests = [
    ["/v1/overview", {}],
    ["/v1/topologies/own/kill", { ...post, body: "{}", headers: { authorization: `Bearer ${token}` } }],
    ["/v1/topologies/own/kill", { ...post, body: "{}", mode: "no-cors" }],
    ["/v1/topologies/own/spouts/posted", { ...post, mode: "no-cors" }],
    ["/spouts/posted", { ...post, mode: "no-cors" }],
    ["/drpc/echo", { ...post, mode: "no-cors" }],
    ["/drpc/echo/a", { mode: "no-cors" }],
  ];
  const answers = await Promise.allSettled(requests.map(([path, options]) => fetch(url + path, options)));
  const frame = Object.assign(globalThis.document.createElement("iframe"), { src: url });
  await new Promise((resolve) => globalThis.document.body.appendChild(frame).addEventListener("load", resolve));
  return answers.map(({ value }) => Boolean(value?.status));
}

await browse(async (open, context) => {
  const [served, run] = [await open(given.server), await open(given.run)];
  await signIn(served, given.token);
  await follow(served, "own");
  for (const page of [served, run]) {
    await openTab(page, "Queries");
    await query(page, "ours");
    await sees(page, "td", '"ours"');
  }
  assert.equal(await run.getByText(/Sign out|Revisions|Kill|Tenants/).count(), 0);

  for (const url of [given.server, given.run]) {
    const page = await context.newPage();
    await page.goto(`http://127.0.0.1:${other.address().port}`);
    assert.deepEqual(await page.evaluate(reach, { url, token: given.token }), Array(7).fill(false));
    assert.notEqual(await page.frames()[1].evaluate(() => globalThis.location.origin), url);
  }
});
