"""The page, in headless Chromium. Where CI is set, a missing browser is a failure."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from ridgeline.clients.report.page import page_of
from ridgeline.layers.indexing.roles import Role, role_of
from support.cli import ridgeline
from support.reports import overclaim
from support.transcripts import CLIENTS, Claude
from support.trees import write

MARKUP = "<img src=x onerror=alert(1)>\"'&amp;<b>"
LONG_NAME = "deep/" * 8 + "w" * 120 + ".py"
BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
QUIET = "disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
VIEWS = [(width, scheme) for width in (1280, 320) for scheme in ("light", "dark")]

# The page allows no script, so an outer one measures it. A frame has its own width and takes its colour scheme.
MEASURE = """
function brightness(colour) {
  const [r, g, b] = colour.match(/[\\d.]+/g).map(v => ((v / 255 + 0.055) / 1.055) ** 2.4);
  return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
}
function measure(frame) {
  const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  const style = each => frame.contentWindow.getComputedStyle(each), box = each => each.getBoundingClientRect();
  const card = each => each.closest("section") || page.body;
  all("details").forEach(each => each.open = true);
  const worded = all("body *").filter(each => [...each.childNodes].some(node => node.data?.trim()));
  const ratios = worded.map(each => brightness(style(each).color) / brightness(style(card(each)).backgroundColor));
  return {
    text: page.body.innerText,
    dark: brightness(style(page.body).backgroundColor) < 0.2,
    contrast: Math.min(...ratios.map(ratio => Math.max(ratio, 1 / ratio))),
    overflowing: all("section *").filter(each => box(each).right > box(card(each)).right).map(each => each.tagName),
    scrolls: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    requests: frame.contentWindow.performance.getEntriesByType("resource").length,
    foreign: all("img, script, td b, th b, p b, h1 b, [onerror]").length,
    bars: all("figure:first-child .columns div").map(bar => [...bar.children].reduce((h, i) => h + box(i).height, 0)),
  };
}
onload = () => result.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(measure));
"""


@pytest.fixture
def seen(tmp_path):
    if not BROWSER and not os.environ.get("CI"):
        pytest.skip("no chromium or google-chrome on PATH")

    def in_every_view(page):
        frame = '<iframe style="width:{}px;height:900px;color-scheme:{}" srcdoc="{}"></iframe>'
        frames = "".join(frame.format(*view, html.escape(page)) for view in VIEWS)
        outer = f'<!doctype html><meta charset="utf-8"><pre id="result"></pre>{frames}<script>{MEASURE}</script>'
        write(tmp_path, {"outer.html": outer})
        flags = ["headless", *QUIET.split(), f"user-data-dir={tmp_path / 'profile'}", "dump-dom"]
        if os.geteuid() == 0:
            flags.append("no-sandbox")
        command = [BROWSER or "chromium", *(f"--{flag}" for flag in flags), (tmp_path / "outer.html").as_uri()]
        dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
        views = json.loads(html.unescape(re.search(r'<pre id="result">(.*?)</pre>', dom, re.DOTALL)[1]))
        for (_, scheme), view in zip(VIEWS, views, strict=True):
            assert view["dark"] == (scheme == "dark") and view["contrast"] >= 4.5
            assert (view["overflowing"], view["scrolls"], view["requests"], view["foreign"]) == ([], False, 0, 0)
        return views

    return in_every_view


def page_for(service, root, home):
    return page_of(service.call("status", {"action": "report", "root": str(root), "user_home": str(home)}).output)


def test_a_full_page_fits_and_names_stay_text(seen, service, scratch_home, tmp_path):
    names = [f"{MARKUP}.py", LONG_NAME, "設定/読み込み.py"]
    root = write(tmp_path / MARKUP, dict.fromkeys(names, "def cap():\n    return 5\n"))
    for client in CLIENTS:
        log = client(scratch_home, root)
        for log.at, written in [("2026-12-01T12:00:00Z", 111_000), ("2026-12-03T12:00:00Z", 444_000)]:
            log.spend(12_300_000, 432_000_000, written)
            for name in names:
                log.read(name, "word " * 400)
    service.call("query", {"root": str(root), "text": "cap"})
    rule = {"kind": "constraint", "text": f"Keep {MARKUP} as it is.", "terminal": True}
    assert not service.call("memory", {"action": "remember", "root": str(root), **rule}).error
    overclaim(service, root, MARKUP)
    seal = {"action": "seal", "verb": "add", "paths": names[:1], "terminal": True}
    assert not service.call("guard", {"root": str(root), **seal}).error
    write(root, {names[0]: "changed = True\n"})
    for view in seen(page_for(service, root, scratch_home)):
        assert all(text in view["text"] for text in [*names, f"report: {MARKUP}", "1,601:1", "upper bound", "Bias"])
        assert rule["text"] in view["text"]
        assert view["text"].index("Failing: G3") < view["text"].index("Context tax")
        first, idle, last = view["bars"]
        assert (first / last, idle) == (pytest.approx(4, rel=0.05), 0)


def test_an_empty_page_says_what_to_do(seen, service, scratch_home, tmp_path):
    for view in seen(page_for(service, write(tmp_path / "new", {}), scratch_home)):
        assert "Work here with one of them" in view["text"] and view["bars"] == []


def test_the_command_writes_one_file_that_refers_to_no_other(scratch_home, tmp_path):
    Claude(scratch_home / "moved", tmp_path).spend(100, 900, 10)
    moved = os.environ | {"CLAUDE_CONFIG_DIR": "~/moved/.claude", "TZ": "Pacific/Auckland"}
    done = ridgeline("report", "--html", "page.html", "--json", cwd=tmp_path, env=moved)
    page = (tmp_path / "page.html").read_text("utf-8")
    assert list(json.loads(done.stdout)["days"]) == ["2026-12-02"]
    assert "100:1" in page and "default-src 'none'" in page
    assert role_of("page.html", "text", page) is Role.DERIVED
    assert not re.search(r'://|url\(|@import|<script|src=|href="(?!data:)', page)
