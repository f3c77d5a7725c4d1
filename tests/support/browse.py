"""Use a report as a reader would, and print what was seen: python browse.py CHROMIUM PAGE USE...

Files that it saves or prints go beside the page.
"""

import json
import sys
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

PAGE = Path(sys.argv[2])


def open_table(page, analysis, name):
    details = page.locator(f'details[data-name="{analysis} {name}"]')
    details.evaluate("details => details.open = true")
    return details


def shown(page):
    return {
        "part": page.locator("#part option:checked").inner_text(),
        "chosen": page.locator("#persona").input_value(),
        "id": page.locator("#shown-id").inner_text(),
        "heading": page.locator("#record .opening").inner_text(),
        "profile": page.locator("#record .profile").inner_text(),
        "tables": page.locator("#record table").evaluate_all(
            "tables => tables.map(t => [...t.rows].map(row => [...row.cells].map(cell => cell.textContent)))"
        ),
        "replies": page.locator("#record pre").all_text_contents(),
        "is_in_view": page.locator("#shown-id").evaluate(
            "id => id.getBoundingClientRect().top > 0 && id.getBoundingClientRect().top < innerHeight"
        ),
    }


def first_screen(page):
    return {
        "title": page.title(),
        "bottom": page.locator("#summary").evaluate("summary => summary.getBoundingClientRect().bottom"),
        "marks": page.locator(".scorecard .mark").evaluate_all(
            "marks => marks.map(mark => [mark.ariaLabel, mark.textContent])"
        ),
    }


def sorting(page):
    details = open_table(page, "pci", "personas")
    header = details.get_by_role("button", name="rank")
    cells = details.locator(f"td:nth-child({header.evaluate('one => one.parentElement.cellIndex') + 1})")
    orders = []
    for _ in range(2):
        header.click()
        orders.append(list(map(float, cells.all_inner_texts())))
    return orders


def searching(page):
    found = {}
    for query in ("male", "female technician", "Technician, FEMALE", "techn", "zoe", "p1", "(", "[P30]"):
        page.get_by_label("Search").fill(query)
        found[query] = page.locator("#persona option").all_text_contents()
    return {"found": found, "shown": shown(page)}


def going_back(page):
    page.locator("#part").select_option(index=1)
    page.locator("#persona").select_option("p7")
    before = shown(page)
    elsewhere = PAGE.with_name("elsewhere.html")
    elsewhere.write_text("<title>Elsewhere</title>")
    page.goto(elsewhere.as_uri())
    page.go_back()
    return {"before": before, "after": shown(page)}


def following(page):
    link = open_table(page, "pci", "personas").locator("tbody tr:last-child a")
    link.click()
    expect(page.locator("#persona")).to_be_focused()
    from_table = shown(page) | {"link": link.inner_text()}
    link = page.locator("#analysis-identifiability figure a:has(text)").nth(2)
    link.click()
    expect(page.locator("#shown-id")).to_have_text(link.text_content().strip())
    expect(page.locator("#shown-id")).to_be_in_viewport()
    return {"table": from_table, "figure": shown(page) | {"link": link.text_content().strip()}}


def saving(page):
    names = []
    figure, table = page.locator("#analysis-pci figure").first, open_table(page, "pci", "personas")
    for owner, name in ((figure, "SVG"), (figure, "PNG"), (table, "Save the whole table")):
        with page.expect_download() as download:
            owner.get_by_role("button", name=name).click()
        download.value.save_as(PAGE.with_name(download.value.suggested_filename))
        names.append(download.value.suggested_filename)
    return names


def tabbing_back(page):
    """How far below the top bar each thing stands when it takes the focus."""
    page.locator("#part").focus()
    gaps = []
    for _ in range(40):
        page.keyboard.press("Shift+Tab")
        gaps.append(
            page.evaluate(
                """() => {
                    const own = document.activeElement.getBoundingClientRect();
                    const edge = document.activeElement.matches(".scroll") ? own.bottom : own.top;
                    return edge - document.querySelector("nav").getBoundingClientRect().bottom;
                }"""
            )
        )
    return gaps


def narrowing(page):
    page.set_viewport_size({"width": 390, "height": 800})
    table = open_table(page, "pci", "items")
    table.locator(".sideways").wait_for(state="visible")
    return page.evaluate(
        """() => {
            const texts = [...document.querySelectorAll("figure text")];
            const size = (text) => parseFloat(getComputedStyle(text).fontSize) * Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b);
            const isClipped = (text) => {
                const [own, whole] = [text, text.closest("svg")].map((one) => one.getBoundingClientRect());
                return own.left < whole.left - 1 || own.right > whole.right + 1;
            };
            return {
                overflow: document.documentElement.scrollWidth - innerWidth,
                smallest: Math.min(...texts.map(size)),
                clipped: texts.filter(isClipped).map((text) => text.textContent),
            };
        }"""
    )


def printing(page):
    page.pdf(path=PAGE.with_suffix(".pdf"), format="A4")
    return {
        "open": page.locator("#methods details[open]").count(),
        "copies": page.locator(".printed").count(),
    }


with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=sys.argv[1])
    seen = {"errors": [], "requests": []}
    for use in sys.argv[3:]:
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.on("console", lambda message: seen["errors"].append(message.text))
        page.on("pageerror", lambda error: seen["errors"].append(str(error)))
        page.on(
            "request", lambda one: one.url.startswith(("data:", "blob:")) or seen["requests"].append(one.url)
        )
        page.goto(PAGE.as_uri())
        seen[use] = globals()[use](page)
        page.close()
    print(json.dumps(seen))
