// Signs in as a person would, saving a screenshot of each page, and prints the page on which it ends up.
import { chromium } from "playwright-core";

const [executablePath, url, action, account, folder] = process.argv.slice(2);
const browser = await chromium.launch({
  executablePath,
  args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost", "--no-proxy-server"],
});
try {
  const page = await browser.newPage({ viewport: { width: 900, height: 600 } });
  await page.route(({ hostname }) => !["127.0.0.1", "localhost"].includes(hostname), (route) => route.abort());
  let response = await page.goto(url);
  for (let step = 1; await page.locator("form").count(); step++) {
    await page.screenshot({ path: `${folder}/form-${step}.png` });
    for (const field of await page.locator("input:visible").all()) await field.fill("you");
    if (account) await page.locator("select").selectOption(account);
    const label = action === "consent" ? /^(Allow|Sign-in|Continue)$/ : /^(Deny|\[ Cancel \])$/;
    [response] = await Promise.all([page.waitForNavigation(), page.locator("button, a").getByText(label).click()]);
  }
  await page.screenshot({ path: `${folder}/landing.png` });
  const [html, text] = [await page.content(), await page.innerText("body")];
  console.log(JSON.stringify({ url: page.url(), status: response.status(), html, text }));
} finally {
  await browser.close();
}
