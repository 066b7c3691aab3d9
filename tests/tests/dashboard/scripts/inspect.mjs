import assert from "node:assert/strict";
import { appendFileSync } from "node:fs";
import { browse, follow, given, openTab, press, query, sees, signIn } from "./browser.mjs";

const MARKUP = String.raw`<img src=x onerror=alert(1)></td><script>alert(2)</script>&amp;\u001b[31m\u202e`;
const LARGEST = "9223372036854775807";
const FIELDS = `${MARKUP}" id ${LARGEST} <b>doc</b> {"<b>key</b>":[9007199254740993]}`;

await browse(async (open) => {
  const page = await open(given.url);
  async function seesAsText(selector, text) {
    await sees(page, selector, text);
    assert.equal(await page.locator("main :is(img, script, b)").count(), 0);
  }
  await signIn(page, given.token);
  await follow(page, "records");
  await sees(page, ".finding", /^check .*2 dead letters/);

  await openTab(page, "Dead letters");
  await seesAsText(".letter .tuple", MARKUP);
  await seesAsText(".letter .problem", `stumbled on invalid ${MARKUP}`);
  const mendable = page.locator(".letter", { hasText: '"mendable"' });
  await mendable.getByRole("button", { name: "Replay" }).click();
  await sees(page, "[role=status]", "Replayed 1 dead letter");
  await mendable.waitFor({ state: "detached" });

  const traced = page.locator(".letter", { hasText: "at length" });
  await traced.locator("summary").click();
  await seesAsText(".letter pre", "at <b>a frame</b>");
  await traced.getByRole("button", { name: "Delete" }).click();
  await press(page.getByRole("dialog"), "Delete");
  await traced.waitFor({ state: "detached" });

  await openTab(page, "Logs");
  await seesAsText(".line", "<img src=x onerror=alert(1)></td><script>");
  await page.getByLabel("Search").fill("no line has this");
  assert.equal(await page.locator(".line:visible").count(), 0);

  await openTab(page, "Tap");
  await sees(page, "[role=status]", "Live");
  appendFileSync(given.file, given.more);
  await seesAsText(".line", FIELDS);

  await openTab(page, "State");
  await page.getByRole("combobox", { name: "State" }).selectOption("ids");
  await seesAsText("tbody tr", `${MARKUP}"${LARGEST}`);
  await page.getByLabel("Key").fill("mendable");
  await press(page, "Look up");
  await sees(page, "tbody", new RegExp(`^"mendable"${LARGEST}$`));

  await openTab(page, "Queries");
  await query(page, given.poison);
  await seesAsText("tbody tr", `${MARKUP}"${LARGEST}`);

  await page.goto(`${given.url}/#/topologies/records/logs?component=${encodeURIComponent("<b>name</b>")}`);
  await seesAsText("select", "<b>name</b>");
});
