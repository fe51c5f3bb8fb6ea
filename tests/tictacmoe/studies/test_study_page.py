"""report.html in headless Chromium. A script added to a copy of the page clicks, and notes what it sees."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

from tictacmoe.game import SYMMETRIES, board_text, domain
from tictacmoe.studies import where

READER = """
<script>
const byId = (id) => document.getElementById(id);
const texts = (row) => [...row.cells].map((cell) => cell.textContent);
const cells = (id) => [...byId(id).rows].slice(1).map(texts);
const visible = () => [...byId("gallery").children].filter((button) => button.offsetParent).length;
function click(target) {  // whatever lies on top at that point takes the click, as it would a mouse's
  target.scrollIntoView({ block: "center" });
  const { x, y, width, height } = target.getBoundingClientRect();
  document.elementFromPoint(x + width / 2, y + height / 2).click();
}
function enter(id, value) {
  byId(id).value = value;
  byId(id).dispatchEvent(new Event("input"));
  return [visible(), byId("board-title").textContent];
}
const seen = { errors, findings: cells("findings") };
seen.squares = CLICKS.map(([board, square]) => {
  click(byId("gallery").children[board]);
  click(byId("board").children[square]);
  const tables = ["routes", "parts", "paths", "support", "rejection"].map((id) => [id, cells(id)]);
  return { title: byId("square-title").textContent, ...Object.fromEntries(tables) };
});
seen.searches = SEARCHES.map((text) => enter("find", text));
seen.filters = [enter("fold", "test")[0], enter("class", "has_fork")[0]];
addEventListener("load", () => {
  seen.images = [...document.images].map((image) => image.naturalWidth);
  seen.requests = performance.getEntriesByType("resource").length;
  document.body.textContent = JSON.stringify(seen);
});
</script>
"""
CLICKS = [(board, board % 9) for board in (*range(0, 627, 11), 626)]
TURNED = board_text(domain().boards[170][list(SYMMETRIES[5])])
SEARCHES = ["49", TURNED, "<img src=x>", ""]


@pytest.fixture(scope="module", params=["interventions", "paths"])
def visit(request, shipped_studies, tmp_path_factory):
    browser = shutil.which("chromium") or pytest.skip("needs chromium on PATH")
    evidence, folder = shipped_studies[request.param], tmp_path_factory.mktemp("page")
    setup = f"""<script>const CLICKS = {json.dumps(CLICKS)}, SEARCHES = {json.dumps(SEARCHES)}, errors = [];
        addEventListener("error", (event) => errors.push(event.message));</script>"""
    page = (evidence.folder / "report.html").read_text()
    (folder / "page.html").write_text(
        page.replace("</head>", setup + "</head>").replace("</body>", READER + "</body>")
    )
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync"
    flags += " disable-component-update dump-dom" + (" no-sandbox" if os.geteuid() == 0 else "")
    command = [browser, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={folder / 'profile'}"]
    dom = subprocess.check_output([*command, (folder / "page.html").as_uri()], text=True, timeout=120)
    return evidence, json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.DOTALL)[1]))


def number(text):
    return float(text.replace(",", ""))


def test_the_page_stands_alone_and_shows_every_finding(visit):
    evidence, seen = visit
    assert seen["errors"] == []
    assert seen["requests"] == 0
    assert [width > 1000 for width in seen["images"]] == [True, True]
    for row, finding in zip(seen["findings"], evidence["findings.json"]["findings"], strict=True):
        assert row[0] == finding["claim"]
        assert row[2:] == [f"{finding['measured']} {finding['source']}", finding["limit"]]


def test_a_click_shows_routes_and_gates(visit, lab):
    gates = lab.baseline.by_expert("gates")
    for (board, _), shown in zip(CLICKS, visit[1]["squares"], strict=True):
        assert [number(row[3]) if row[3] else None for row in shown["routes"]] == gates[board].tolist()
        assert [row[2] != "did not run" for row in shown["routes"]] == lab.baseline.ran[board].tolist()


def test_a_click_shows_the_paths_for_and_against_a_square(visit, lab):
    for (board, square), shown in zip(CLICKS, visit[1]["squares"], strict=True):
        terms = (lab.expansion.terms(board)[..., square] / lab.expansion.denominator).astype(float).ravel()
        assert [number(cell) for row in shown["paths"] for cell in row[1:-1]] == pytest.approx(
            terms, abs=0.006
        )
        for side, sign in (("support", 1), ("rejection", -1)):
            strongest = np.sort(terms[sign * terms > 0] * sign)[::-1][:5] * sign
            listed = [number(row[-1]) for row in shown[side] if row != ["none"]]
            assert listed == pytest.approx(strongest, abs=0.006)
        *parts, logit = (number(value) for _, value in shown["parts"])
        assert logit == lab.baseline["logits"][board, square] == pytest.approx(sum(parts), abs=0.04)
        decision = "accepted" if domain().optimal[board, square] else "rejected"
        assert shown["title"].endswith("wrapper" if domain().boards[board, square] else decision)


def test_search_and_filters(visit):
    by_id, by_marks, nonsense, cleared = visit[1]["searches"]
    assert [by_id, by_marks] == [[1, "Board 49 (test), X to move"], [1, "Board 170 (test), X to move"]]
    assert [nonsense[0], cleared[0]] == [0, 627]
    assert visit[1]["filters"] == [where("test").sum(), where("test", "has_fork").sum()]
