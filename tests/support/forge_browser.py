"""Opens a report in Chromium and prints, as JSON, what a reader sees after each step.

Usage: forge_browser.py CHROMIUM PAGE SCREENSHOT_DIRECTORY STEPS, with Playwright installed.
STEPS is a JSON list of [method of a locator, selector, arguments...].
"""

import json
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

SEEN = """() => {
  const shown = (selector) => [...document.querySelectorAll(selector)]
    .filter((element) => element.checkVisibility());
  return {
    title: document.title,
    text: document.body.innerText,
    targets: shown(".target .name b").map((element) => element.textContent),
    severities: shown(".standing").map((element) => element.dataset.severity),
    flagged: shown(".flagged").map((line) => [line.dataset.line, line.textContent]),
    elements: [...new Set([...document.querySelectorAll("main *")].map((e) => e.localName))],
    links: [...document.links].map((link) => link.href),
    colours: ["backgroundColor", "color"].map((name) => getComputedStyle(document.body)[name]),
    overflows: document.documentElement.scrollWidth > innerWidth,
    injected: "injected" in window,
  };
}"""


def main(chromium, path, screenshots, steps):
    result = {"requests": [], "complaints": [], "steps": []}
    with sync_playwright() as playwright:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        page = playwright.chromium.launch(executable_path=chromium, args=offline).new_page()
        page.set_default_timeout(120_000)
        page.on("request", lambda request: result["requests"].append(request.url))
        page.on("console", lambda message: result["complaints"].append(message.text))
        page.on("pageerror", lambda error: result["complaints"].append(str(error)))
        page.goto(Path(path).as_uri())
        for name, scheme, width in (
            ("phone", "light", 390),
            ("dark", "dark", 1280),
            ("light", "light", 1280),
        ):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 900})
            result[name] = page.evaluate(SEEN)
            page.screenshot(path=f"{screenshots}/{name}.png", full_page=True, caret="initial")
        for method, selector, *arguments in json.loads(steps):
            getattr(page.locator(selector), method)(*arguments)
            result["steps"].append(page.evaluate(SEEN))
    print(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
