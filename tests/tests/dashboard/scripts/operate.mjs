import assert from "node:assert/strict";
import { browse, follow, given, openTab, press, query, sees, signIn } from "./browser.mjs";

await browse(async (open, context) => {
  const page = await open(given.url);
  const dialog = page.getByRole("dialog");
  await signIn(page, "wrong");
  await sees(page, "[role=alert]", "unknown or has been revoked");
  await signIn(page, given.token);
  await sees(page, "main", "No topologies yet");
  assert.deepEqual(await context.cookies(), []);

  await follow(page, "Tenants");
  await sees(page, ".quota", /^Tasks\d+ of 50$/);
  await press(page, "Open a");
  await sees(page, "tr", "bottleneck: culprit");
  await follow(page, "slow");
  await sees(page, ".finding", "culprit is the bottleneck");
  await page.getByRole("link", { name: /^culprit, bottleneck, bolt/ }).waitFor();
  assert.equal(await page.locator(".graph .bottleneck").count(), 1);
  await sees(page, ".graph .caption", /[1-9][\d.]*\/sglobal$/);
  await sees(page, ".chart", /^Throughputin [\d.K]+\/sout [1-9]/);

  // By keyboard, and an update leaves the focus where it is.
  const after = page.getByRole("link", { name: /^after, bolt/ });
  await after.focus();
  await page.keyboard.press("Enter");
  await sees(page, "aside", "skew 4.0×");
  const totals = await page.locator("aside .facts").innerText();
  await page.waitForFunction((old) => globalThis.document.querySelector("aside .facts").innerText !== old, totals);
  assert.equal(await after.and(page.locator(":focus")).count(), 1);
  assert.equal(await page.locator("aside tbody tr").count(), 4);

  await page.setViewportSize({ width: 360, height: 700 });
  await page.waitForFunction(() => globalThis.document.documentElement.scrollWidth <= 360);
  await page.setViewportSize({ width: 1400, height: 900 });

  await openTab(page, "Queries");
  await query(page, "7");
  await sees(page, "tbody tr", /^"7"1$/);

  await press(page, "Rebalance");
  await dialog.getByLabel("culprit").fill("100");
  await press(dialog, "Rebalance");
  await sees(page, "dialog [role=alert]", "quota");
  await dialog.getByLabel("culprit").fill("3");
  await press(dialog, "Rebalance");
  await sees(page, ".summary", "revision 2");

  await openTab(page, "Revisions");
  await press(page, "Roll back to 1");
  await sees(page, "dialog", "parallelism culprit: 3 => 1");
  await press(dialog, "Roll back");
  await sees(page, ".summary", "revision 1");

  await press(page, "Deactivate");
  await press(dialog, "Deactivate");
  await sees(page, ".phase", "inactive");
  await press(page, "Activate");
  await sees(page, ".phase", /^active$/);

  await press(page, "Kill");
  await dialog.getByRole("checkbox").check();
  await press(dialog, "Kill");
  await sees(page, "dialog [role=alert]", "Type slow to delete its state");
  await dialog.getByRole("checkbox").uncheck();
  await press(dialog, "Kill");
  await sees(page, ".phase", "killed");
});
