"""Saves a picture of a page on loopback or on disk, as a PNG of few colours.

Usage: screenshot.py CHROMIUM URL SELECTOR PICTURE REPLACEMENTS, with Playwright and Pillow.
REPLACEMENTS is a JSON object: text of this machine, and what to show in its place.
"""

import io
import json
import sys

from PIL import Image
from playwright.sync_api import sync_playwright

REPLACE = """(replacements) => {
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    for (const [real, shown] of Object.entries(replacements)) {
      texts.currentNode.data = texts.currentNode.data.replaceAll(real, shown);
    }
  }
}"""


def main(chromium: str, url: str, selector: str, picture: str, replacements: str) -> None:
    with sync_playwright() as playwright:
        loopback_only = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        browser = playwright.chromium.launch(executable_path=chromium, args=loopback_only)
        page = browser.new_page(viewport={"width": 1100, "height": 400}, color_scheme="light")
        page.goto(url, timeout=120_000)
        page.evaluate(REPLACE, json.loads(replacements))
        shot = page.locator(selector).screenshot()
    image = Image.open(io.BytesIO(shot)).convert("RGB")
    image.quantize(128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
        picture, optimize=True
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
