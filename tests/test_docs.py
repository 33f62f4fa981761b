"""The manual's examples run, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "data" / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def text(page):
    return page.read_text(encoding="utf-8")


def name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(text(page))], ids=name)
def test_a_pages_examples_run_in_order_in_an_empty_folder(page, tmp_path):
    script = ["import subprocess"]
    for language, code in BLOCK.findall(text(page)):
        shell = f"subprocess.run(['bash', '-euc', {code!r}], check=True)"
        script.append(code if language == "python" else shell)
    environment = {key: value for key, value in os.environ.items() if key != "DPCORE_DATA"}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [sys.executable, "-c", "\n".join(script)],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_a_pages_links_lead_to_files_and_headings(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", text(page)):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not target.exists():
            broken.append(link)
        elif anchor:
            headings = re.findall(r"(?m)^#+ (.*)", text(target).lower())
            if anchor not in [re.sub(r"[^\w -]", "", line).replace(" ", "-") for line in headings]:
                broken.append(link)
    assert not broken
