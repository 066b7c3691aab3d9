import { browse, follow, given, press, sees, signIn } from "./browser.mjs";

await browse(async (open) => {
  const page = await open(given.url);
  await signIn(page, given.token);
  await sees(page, "tr", "tasks on b");
  await follow(page, "slow");
  await sees(page, ".finding", "culprit is the bottleneck");

  await follow(page, "Nodes");
  await sees(page, "tr", "serves this page");
  await press(page, "Drain b");
  await press(page.getByRole("dialog"), "Drain");
  await sees(page, "tr", /^bdrained.*default\/slow/);
  await press(page, "Undrain b");
  await sees(page, ".heading", "2 up");
});
