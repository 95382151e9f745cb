import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome'];

/** Starts the Chromium that `CHROMIUM` names, or the first on the PATH, with its own traffic turned off. */
export function launchChromium() {
  const { CHROMIUM, PATH = '' } = process.env;
  const onPath = (name: string) => PATH.split(delimiter).map((folder) => join(folder, name));
  const executablePath = (CHROMIUM ? [CHROMIUM, ...onPath(CHROMIUM)] : NAMES.flatMap(onPath)).find(existsSync);
  if (!executablePath) {
    const where = CHROMIUM ? `at ${CHROMIUM}` : 'on the PATH';
    throw new Error(`There is no Chromium ${where}. Install it (apt install chromium), or set CHROMIUM to its path.`);
  }
  const quiet = ['gpu', 'quic', 'background-networking', 'component-update', 'sync'].map((each) => `--disable-${each}`);
  return chromium.launch({ executablePath, args: [...quiet, '--no-first-run'] });
}
