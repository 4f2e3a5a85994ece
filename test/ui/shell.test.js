import { expect } from 'vitest';
import { browserTest, EVERYTHING, expectAccessible, openPage, screenshot, startUi } from './support.js';

browserTest('the page lists tools, calls one, and says when mcprig stops', async () => {
  const ui = await startUi(EVERYTHING);
  const page = await openPage(ui.url);
  await page.getByRole('option', { name: 'echo' }).click();
  await page.getByLabel('Arguments as JSON').fill('{"message":"hi"}');
  await page.getByRole('button', { name: 'Call', exact: true }).click();
  await page.getByText('Echo: hi').waitFor();
  await screenshot(page, 'shell');
  await expectAccessible(page);
  expect(await ui.stop()).toBe(0);
  await page.getByText('mcprig has stopped.').waitFor();
});
