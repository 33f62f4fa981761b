"""A student's workbook in a real JupyterLab, opened as `make lab` opens it."""

import json
import os
import subprocess
import sys
import time

import nbformat
import pytest

from dpcore.workbook.scaffold import shipped_workbook

pytestmark = pytest.mark.slow

NOTEBOOKS = shipped_workbook() / "notebooks"
PATIENCE = 180_000  # milliseconds: a bound on a hang, not a measure of speed
PANEL = ".jp-NotebookPanel:not(.lm-mod-hidden)"
SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none"},
    "docmanager-extension/plugin": {"autosave": False},
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}
RUN_THROUGH = """async ([path, last]) => {
    const {commands} = window.jupyterapp;
    const panel = await commands.execute("docmanager:open", {path});
    await panel.context.ready;
    await panel.sessionContext.ready;
    await panel.sessionContext.session.kernel.info;
    panel.content.activeCellIndex = last;
    await commands.execute("notebook:run-all-above");
    panel.content.deselectAll();
    panel.content.activeCellIndex = last;
    await commands.execute("notebook:run-cell");
}"""
CLOSE = """async () => {
    const {serviceManager, shell} = window.jupyterapp;
    await serviceManager.sessions.shutdownAll();
    [...shell.widgets("main")].forEach(widget => widget.dispose());
}"""


def explorer_cells(path):
    cells = enumerate(nbformat.read(path, 4).cells)
    return [n for n, cell in cells if cell.cell_type == "code" and "explorer(" in cell.source]


EXPLORERS = {
    path.relative_to(NOTEBOOKS).as_posix(): cells
    for path in sorted(NOTEBOOKS.glob("[!.]*/*.ipynb"))
    if (cells := explorer_cells(path))
}


@pytest.fixture(scope="module")
def server(student_workbook, tmp_path_factory):
    home = tmp_path_factory.mktemp("jupyter")
    for name, settings in SETTINGS.items():
        path = home / "config/lab/user-settings/@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(settings))
    folders = {f"JUPYTER_{n.upper()}_DIR": str(home / n) for n in ("config", "data", "runtime")}
    options = ["--no-browser", "--allow-root", "--expose-app-in-browser", "--ip=127.0.0.1"]
    options += ["--port=0", "--LabApp.extension_manager=readonly"]
    with (home / "log").open("wb") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", "jupyterlab", "notebooks/start.ipynb", *options],
            cwd=student_workbook,
            env=os.environ | folders | {"IPYTHONDIR": str(home / "ipython")},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
    try:
        deadline = time.monotonic() + PATIENCE / 1000
        while "is running at" not in (said := (home / "log").read_text("utf-8", "replace")):
            assert process.poll() is None and time.monotonic() < deadline, said
            time.sleep(0.1)
        yield json.loads(next(home.glob("runtime/jpserver-*.json")).read_text())
    finally:
        process.terminate()
        process.wait(60)


@pytest.fixture(scope="module")
def window(chromium, server):
    page = chromium.new_page(viewport={"width": 1280, "height": 900})
    page.set_default_timeout(PATIENCE)
    page.goto(f"{server['url']}lab?token={server['token']}")
    page.wait_for_function("window.jupyterapp?.restored.then(() => true)")
    yield page
    page.close()


@pytest.fixture
def lab(window):
    yield window
    window.evaluate(CLOSE)


def test_the_start_notebook_shows_its_pictures_unexecuted_and_leads_to_a_lesson(lab):
    lab.evaluate("() => { jupyterapp.commands.execute('docmanager:open', {path: 'start.ipynb'}) }")
    pictures = lab.locator(f"{PANEL} .jp-RenderedMarkdown img[src*='/files/']")
    pictures.nth(len(list(NOTEBOOKS.glob("pictures/*.png"))) - 1).wait_for()
    assert all(pictures.evaluate_all("all => Promise.all(all.map(i => i.decode().then(() => 1)))"))
    lab.locator(PANEL).get_by_role("link", name="Lesson 1").click()
    lab.locator(PANEL).get_by_role("heading", name="Why removing names fails").wait_for()


def test_every_lesson_has_an_explorer():
    assert sum(name.startswith("lessons/") for name in EXPLORERS) == 8


def drag(page, handle):
    """Drag a slider's handle to the further end of its track."""
    handle.scroll_into_view_if_needed()
    grip = handle.bounding_box()
    track = handle.locator("xpath=ancestor::*[contains(@class, 'noUi-base')]").bounding_box()
    x, y = grip["x"] + grip["width"] / 2, grip["y"] + grip["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(track["x"] + track["width"] * (x < track["x"] + track["width"] / 2), y, steps=2)
    page.mouse.up()


@pytest.mark.parametrize("name", EXPLORERS)
def test_a_labelled_slider_moves_and_the_picture_changes(name, lab):
    lab.evaluate(RUN_THROUGH, [name, EXPLORERS[name][-1]])
    errors = lab.locator(f"{PANEL} [data-mime-type='application/vnd.jupyter.stderr']")
    assert not [text for text in errors.all_inner_texts() if "Traceback" in text]
    for number in range(len(EXPLORERS[name])):
        explorer = lab.locator(f"{PANEL} .dpcore-explorer").nth(number)
        picture = explorer.locator("img.dpcore-picture")
        picture.evaluate("image => image.decode()")
        controls = explorer.locator(".widget-box:not(.widget-vbox) > .widget-inline-hbox")
        labels = ["".join(each.locator("label").all_inner_texts()) for each in controls.all()]
        assert labels
        assert all(label.strip() for label in labels)

        before = picture.get_attribute("src")  # a new address means new bytes from the kernel
        drag(lab, explorer.get_by_role("slider").first)
        explorer.locator(f"img.dpcore-picture:not([src='{before}'])").wait_for()
        assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") > 300
