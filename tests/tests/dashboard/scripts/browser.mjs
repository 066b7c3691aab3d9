// What the scripts share. Each fails if its dashboard throws, breaks its content security policy or asks another host.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, join } from "node:path";

// Unlike `import`, this looks in NODE_PATH.
const { chromium } = createRequire(import.meta.url)("playwright-core");

export const given = JSON.parse(process.env.GIVEN);

function findChromium() {
  const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  return (
    process.env.CHROMIUM ?? onPath.find(existsSync) ?? assert.fail("install chromium, or set CHROMIUM to its path")
  );
}

/** Gives `visit` a function that opens the dashboard at a URL, and the browser's context. */
export async function browse(visit) {
  const browser = await chromium.launch({ executablePath: findChromium(), args: ["--disable-gpu", "--disable-quic"] });
  const context = await browser.newContext({ viewport: { width: 1400, height: 900 } });
  context.setDefaultTimeout(1000 * Number(process.env.ARASHI_TEST_DEADLINE ?? 60));
  const faults = [];

  async function open(url) {
    const page = await context.newPage();
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("dialog", (dialog) => faults.push(`a script ran: ${dialog.message()}`));
    page.on("request", (request) => request.url().startsWith(`${url}/`) || faults.push(request.url()));
    await page.exposeFunction("reportViolation", (directive) => faults.push(`violated ${directive}`));
    await page.addInitScript(() => {
      globalThis.addEventListener("securitypolicyviolation", (it) => globalThis.reportViolation(it.violatedDirective));
    });
    const policy = (await page.goto(url)).headers()["content-security-policy"];
    assert.match(policy, /^default-src 'none'; script-src 'self'; style-src 'self';.* frame-ancestors 'none'/);
    return page;
  }

  try {
    await visit(open, context);
    assert.deepEqual(faults, []);
  } catch (error) {
    for (const page of context.pages()) console.error(page.url(), await page.locator("body").innerText(), faults);
    throw error;
  } finally {
    await browser.close();
  }
}

export async function signIn(page, token) {
  await page.getByLabel("Token").fill(token);
  await page.keyboard.press("Enter");
}

export const press = (scope, name) => scope.getByRole("button", { name, exact: true }).click();
export const follow = (scope, name) => scope.getByRole("link", { name, exact: true }).click();
export const openTab = (page, name) => follow(page.getByRole("navigation", { name: "Views" }), name);

/** Waits until something that matches `selector` holds `text`. */
export const sees = (page, selector, text) => page.locator(selector, { hasText: text }).first().waitFor();

export async function query(page, args) {
  await page.getByLabel("Arguments").fill(args);
  await page.keyboard.press("Enter");
}
