"""The explorer in JupyterLab, served here on loopback to a headless Chromium. They skip where there is none."""

import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys

import nbformat
import pytest

pytest.importorskip("jupyterlab")
playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on the PATH")

PATIENCE = 90_000  # milliseconds, for a busy machine
OFFLINE_BROWSER = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
OFFLINE_LAB = {
    "news_url": None,
    "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
    "extension_manager": "readonly",
    "expose_app_in_browser": True,
    "open_browser": False,
}
CELL = "import gradwalk as gw\ngw.explore([1, 2, 3, 4], [2, 4, 6, 8], fit_bias=False)"


@pytest.fixture(scope="module")
def notebook_url(tmp_path_factory):
    home, token = tmp_path_factory.mktemp("lab"), secrets.token_hex()
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELL)], metadata=kernel), home / "a.ipynb")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    server = {"ip": "127.0.0.1", "port": port, "root_dir": str(home), "allow_root": True}
    (home / "jupyter_server_config.json").write_text(json.dumps({"ServerApp": server, "LabApp": OFFLINE_LAB}))
    own = dict.fromkeys(["JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"], str(home))
    command, environment = [sys.executable, "-m", "jupyterlab"], os.environ | own | {"JUPYTER_TOKEN": token}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as lab:
        try:
            address = next(found[0] for line in lab.stderr if (found := re.search(r"http://127.0.0.1:\d+", line)))
            yield f"{address}/lab/tree/a.ipynb?token={token}"
        finally:
            lab.terminate()
            lab.communicate()


@pytest.fixture(scope="module")
def page(notebook_url):
    expect.set_options(timeout=PATIENCE)
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=OFFLINE_BROWSER)
        page = browser.new_page(viewport={"width": 1400, "height": 1100})
        page.set_default_timeout(PATIENCE)
        page.goto(notebook_url)
        page.wait_for_function("window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel")
        page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
        expect(page.get_by_text("Predicted y:")).to_be_visible()
        yield page
        browser.close()


def enter(box, text):
    box.fill(text)
    box.press("Enter")


def test_a_decimal_comma_is_kept_and_the_pictures_show(page):
    enter(page.get_by_label("x1"), "12,5")
    expect(page.get_by_text("Predicted y: 25", exact=True)).to_be_visible()
    expect(page.locator("img.widget-image")).to_have_count(3)


def test_a_run_shows_that_it_is_working_and_keeps_what_is_typed_meanwhile(page):
    iterations = page.locator(".widget-text input").first
    enter(iterations, "20.000")
    iterations.fill("777")
    expect(page.get_by_text("Working…")).to_be_visible()
    expect(page.get_by_text("ran 20,000 iterations")).to_be_visible()
    expect(page.get_by_text("Working…")).to_be_hidden()
    assert iterations.input_value() == "777"
    iterations.press("Enter")
    expect(page.get_by_text("ran 777 iterations")).to_be_visible()
