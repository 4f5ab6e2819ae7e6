"""The page, in headless Chromium."""

import os
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.auditing.commands import (
    CLASSES,
    WRONG,
    clusters,
    rows_of,
    succeed,
    true_and_given,
    write_pictures,
    write_rows,
)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A page that must raise no error and ask for nothing but its own file."""
    problems = []
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.on("pageerror", problems.append)
        page.on("console", lambda message: message.type == "error" and problems.append(message))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r))
        yield page
    assert not problems


def export(page, path):
    with page.expect_download() as download:
        page.click("#export")
    download.value.save_as(path)
    return rows_of(path)


def test_decide_reload_export_apply_and_import(here, dino, page):
    write_pictures(here)
    succeed("audit", "images", "--labels", "labels.csv", "--encoder", dino, "--out", "out")
    ids = [row["id"].lstrip("'") for row in rows_of("out/findings.csv")[: len(WRONG)]]
    page.goto((here / "out/report.html").as_uri())
    expect(page.locator("#rates")).to_contain_text(CLASSES[1])
    page.keyboard.press("Enter")
    expect(page.locator("#showing")).to_contain_text("labels that need review and the next")
    page.wait_for_selector(".near img")
    assert (
        page.locator("#case img").evaluate_all(
            "all => Promise.all(all.map(image => image.decode().then(() => image.naturalWidth)))"
        )
        == [24] * 7
    )

    page.keyboard.type("akdr")
    page.keyboard.type("=dark\n")  # Its letters are not taken as decisions.
    page.keyboard.type("du")
    expect(page.locator(".facts code")).to_have_text(ids[4])
    page.reload()
    expect(page.locator("#tally")).to_have_text("4 decided")
    expect(page.locator(".facts code")).to_have_text(ids[4])
    assert page.evaluate("window.ran") is None

    exported = export(page, "decisions.csv")
    assert [row["decision"] for row in exported] == ["accept", "keep", "drop", "relabel"]
    assert not any(cell.startswith(tuple("=+-@")) for row in exported for cell in row.values())
    succeed("apply", "labels.csv", "decisions.csv", "--out", "fixed.csv")
    truth = CLASSES[int(ids[0][1:-4]) % 4]
    new = {ids[0]: truth, ids[2]: "", ids[3]: "=dark"}
    assert rows_of("fixed.csv") == [
        row | {"label": new.get(row["path"], row["label"])} for row in rows_of("labels.csv")
    ]

    succeed("audit", "images", "--labels", "fixed.csv", "--encoder", dino, "--out", "later")
    page.goto((here / "later/report.html").as_uri() + "#suspects")
    expect(page.locator("#tally")).to_have_text("0 decided")
    page.set_input_files("#import-file", "labels.csv")
    expect(page.locator("#toast")).to_contain_text("Cannot import labels.csv")
    page.set_input_files("#import-file", "decisions.csv")
    expect(page.locator(".row", has_text=ids[1])).to_contain_text("keep")
    assert export(page, "again.csv") == exported


def test_a_long_list_is_cut_filtered_and_says_so(here, page):
    truth, given = true_and_given(1200)
    given[100:300] = (truth[100:300] + 2) % 4
    np.save("x.npy", clusters(truth))
    # The empty row makes row numbers differ from the table's own, which the export must carry.
    write_rows("y.csv", [["label"], [], *([CLASSES[label]] for label in given)])
    succeed("audit", "x.npy", "--labels", "y.csv", "--show", 150, "--out", "out")
    findings = [row for row in rows_of("out/findings.csv") if row["needs_review"] == "True"]
    total = len(findings)
    of_class = [row for row in findings[:150] if row["given_label"] == "007"]

    page.goto((here / "out/report.html").as_uri() + "#suspects")
    expect(page.locator("#showing")).to_contain_text(f"Showing 150 of {total} labels")
    assert page.locator(".row").count() < 40
    page.focus("#given-filter")
    page.select_option("#given-filter", "007")
    expect(page.locator("#showing")).to_contain_text(f"Showing {len(of_class)} of")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("d")
    export(page, "decisions.csv")
    succeed("apply", "y.csv", "decisions.csv", "--out", "fixed.csv")
    dropped = [at for at, row in enumerate(rows_of("fixed.csv")) if not row["label"]]
    assert dropped == [int(of_class[1]["id"])]

    (here / "excel.csv").write_text('ID;Decision;New_Label\n1;Relabel;"a;""b"""\n\n2;drop;')
    page.set_input_files("#import-file", "excel.csv")
    expect(page.locator("#tally")).to_have_text("3 decided")
    assert export(page, "merged.csv")[1]["new_label"] == 'a;"b"'
    page.keyboard.press("u")
    expect(page.locator("#tally")).to_have_text("1 decided")

    page.click("nav >> text=Summary")
    page.locator("#confusions button.hot").first.click()
    expect(page.locator(".labels .given b")).to_have_text(page.input_value("#given-filter"))
    expect(page.locator(".labels .suggested b")).to_have_text(page.input_value("#suggested-filter"))
