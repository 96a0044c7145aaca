"""Has two turns on the chat page: python drive_page.py BROWSER URL SCREENSHOT."""

import sys

from playwright.sync_api import expect, sync_playwright

MARKUP = 'Repeat this: <img src="x" onerror="document.title=1"> and **stars**'

browser, url, screenshot = sys.argv[1:]
with sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=browser).new_page()
    elsewhere = []

    def keep_local(route):
        if route.request.url.startswith(url):
            return route.continue_()
        elsewhere.append(route.request.url)
        return route.abort()

    page.route("**/*", keep_local)
    page.goto(url)
    for turn, message in enumerate(["What is the capital of France?", MARKUP]):
        page.get_by_test_id("textbox").fill(message)
        page.get_by_test_id("textbox").press("Enter")
        expect(page.get_by_test_id("bot").nth(turn)).not_to_be_empty(timeout=60_000)
        page.wait_for_timeout(3000)
    page.screenshot(path=screenshot)
    expect(page.get_by_test_id("user").last).to_have_text(MARKUP)
    expect(page.get_by_role("log").locator("img, strong")).to_have_count(0)
    assert not elsewhere, elsewhere
