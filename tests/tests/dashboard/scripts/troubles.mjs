import assert from "node:assert/strict";
import { browse, follow, given, press, query, sees, signIn } from "./browser.mjs";

const call = (token, method, path) =>
  fetch(given.url + path, { method, headers: { authorization: `Bearer ${token}` } });

await browse(async (open) => {
  const page = await open(given.url);
  await signIn(page, given.asker);
  await page.getByLabel("Query", { exact: true }).fill("<b>none</b>");
  await query(page, "");
  await sees(page, "main .problem", "<b>none</b>");
  await press(page, "Sign out");

  await signIn(page, given.reader);
  await sees(page, ".phase", "halted");
  await follow(page, "records");
  await sees(page, ".finding pre", "stumbled on fatal <img src=x onerror=alert(1)>");
  assert.equal(await page.getByRole("button", { name: /Activate|Rebalance|Kill/ }).count(), 0);

  const setHidden = (value) => {
    Object.defineProperty(globalThis.document, "hidden", { value, configurable: true });
    globalThis.document.dispatchEvent(new Event("visibilitychange"));
  };
  await page.evaluate(setHidden, true);
  await assert.rejects(page.waitForRequest("**/v1/**", { timeout: 5000 }), { name: "TimeoutError" });
  await page.evaluate(setHidden, false);

  const { token: name } = await (await call(given.reader, "GET", "/v1/whoami")).json();
  assert.equal((await call(given.admin, "DELETE", `/v1/tokens/${name}`)).status, 204);
  await sees(page, ".sign-in [role=alert]", "revoked");

  await signIn(page, given.admin);
  await page.getByRole("button", { name: "Activate" }).waitFor();
  await page.goto(`${given.url}/#/topologies/other`);
  await sees(page, "main", "No such topology");

  process.kill(given.pid, "SIGKILL");
  await sees(page, "[role=alert]", "The server does not answer");
});
