"""Use a report as a reader would, and print what was seen: python browse.py CHROMIUM PAGE"""

import json
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

with sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=sys.argv[1]).new_page()
    seen = {"errors": [], "requests": []}
    page.on("console", lambda message: seen["errors"].append(message.text))
    page.on("pageerror", lambda error: seen["errors"].append(str(error)))
    page.on(
        "request", lambda request: request.url.startswith("data:") or seen["requests"].append(request.url)
    )
    page.goto(Path(sys.argv[2]).as_uri())

    details = page.locator("#analysis-pci details", has_text="Table: personas")
    details.locator("summary").click()
    header = details.get_by_role("button", name="rank")
    column = header.evaluate("button => button.parentElement.cellIndex") + 1
    for order in ("ascending", "descending"):
        header.click()
        seen[order] = list(map(float, details.locator(f"td:nth-child({column})").all_inner_texts()))

    page.get_by_label("Search").fill("[P30]")
    seen["found"] = page.locator("#persona option").all_text_contents()
    seen["profile"] = page.locator("#record .profile").inner_text()
    seen["answer"] = page.locator("#record tbody td:nth-child(3)").first.inner_text()
    page.locator("#record summary").last.click()
    seen["reply"] = page.locator("#record pre").last.inner_text()

    seen["broken_images"] = page.evaluate("[...document.images].filter(image => !image.naturalWidth).length")
    page.set_viewport_size({"width": 375, "height": 700})
    seen["narrow_overflow"] = page.evaluate("document.documentElement.scrollWidth - innerWidth")
    print(json.dumps(seen | {"title": page.title()}))
