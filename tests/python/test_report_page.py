"""Opens the report page in Chromium, and reads what its script has made of it."""

import re
import subprocess
from pathlib import Path

import graphrw

MODEL = Path(__file__).parents[2] / "examples/classifier.grw"
QUIET = "--no-first-run --disable-background-networking --disable-component-update --disable-sync --disable-quic"


def shown(page, fragment=""):
    command = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", *QUIET.split(), "--dump-dom"]
    command += [f"--user-data-dir={page.parent / 'profile'}", page.as_uri() + fragment]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout


def test_the_page_has_its_sections_and_filters_its_nodes(tmp_path):
    graphrw.optimize(MODEL, tmp_path / "a.pb", weights="int8", verify=True, report=tmp_path / "report.html")
    page = shown(tmp_path / "report.html", "#find=softmax")
    for text in ["The outputs agree", "Multiply-adds by type", "The model by scope", "Left as it was"]:
        assert text in page
    assert len(re.findall("<li>", page)) == 1 < len(re.findall("<li hidden", page))


def test_a_name_stays_text(tmp_path):
    model = b'%"<img src=x onerror=document.title=1>/y" = Neg(f32[2])'
    graphrw.optimize(model, tmp_path / "a.pb", report=tmp_path / "report.html")
    page = shown(tmp_path / "report.html")
    assert "&lt;img" in page
    assert "<img" not in re.sub(r'title="[^"]*"', "", page)
