import json
import os
import re
import shutil
import subprocess
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from html import unescape
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from IPython.core.formatters import DisplayFormatter

from streaming_glm import Hashed, StreamingGLM
from streaming_glm.cli.main import main
from streaming_glm.storage.checkpoint import Versions
from tests.views.conftest import AWKWARD, batches, streamed

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
)
# Runs in a page of the test's own, which holds the report in a frame.
INSPECTOR = """<iframe src="report.html" width="900"></iframe><pre></pre><script>
onload = () => {
  const page = frames[0].document;
  document.querySelector("pre").textContent = JSON.stringify({
    drawn: [...page.images].map(image => image.naturalWidth > 0),
    cells: [...page.querySelectorAll("td")].map(cell => cell.textContent),
    foreign: page.querySelectorAll("script, b, i").length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  });
};
</script>"""


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.texts, self.pictures = set(), [], {}
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            alt, source = (dict(attributes)[key] for key in ("alt", "src"))
            svg = b64decode(source.removeprefix("data:image/svg+xml;base64,"))
            self.pictures[alt] = set(ElementTree.fromstring(svg).itertext())

    def handle_data(self, data):
        self.texts.append(data)

    def after(self, cell, count):
        start = self.texts.index(cell) + 1
        return self.texts[start : start + count]


def displayed(value):
    return Page(DisplayFormatter().format(value)[0]["text/html"])


@pytest.fixture(scope="module")
def report(awkward, tmp_path_factory):
    awkward.report(path := tmp_path_factory.mktemp("page") / "report.html")
    return path


def test_a_summary_displays_as_a_table():
    model = StreamingGLM().fit(np.arange(1.0, 6)[:, None], [2, 4, 5, 4, 5])
    page = displayed(model.summary())
    assert page.after("Term", 2) == ["Estimate", "Std. Error"]
    assert page.after("intercept", 2) == ["2.2", "0.938083"]
    assert page.after("x0", 2) == ["0.6", "0.282843"]
    assert displayed(model).after("x0", 1) == ["0.6"]


def test_a_model_displays_before_it_has_learned_even_with_wrong_parameters():
    assert "Has learned no rows yet; skipped 0." in displayed(StreamingGLM()).texts
    assert "alpha=-1" in "".join(displayed(StreamingGLM(alpha=-1)).texts)


def test_names_stay_text_in_a_notebook(awkward):
    for value in (awkward, awkward.summary()):
        page = displayed(value)
        assert set(AWKWARD) <= set(page.texts) and not page.tags & {"script", "b", "i"}


def test_a_long_table_says_what_it_leaves_out():
    random = np.random.default_rng(0)
    model = StreamingGLM(alpha=1.0).fit(random.normal(size=(50, 300)), random.normal(size=50))
    assert "The 200 largest of 301." in displayed(model.summary()).texts
    assert "31 of 301 terms; see summary()." in displayed(model).texts


def test_a_wide_model_is_reported_in_a_page_of_bounded_size(tmp_path):
    frames = [frame.assign(id=frame.index.astype(str)) for frame in batches(2)]
    streamed(frames, features=["x", "z", Hashed("id", bits=18)]).report(tmp_path / "wide.html")
    page = Page((tmp_path / "wide.html").read_text(encoding="utf-8"))
    assert {"x", "z"} <= page.pictures["Coefficients"]
    assert (tmp_path / "wide.html").stat().st_size < 500_000


def test_the_report_has_every_plot_with_names_as_text(report):
    page = Page(report.read_text(encoding="utf-8"))
    assert len(page.pictures) == 7
    for title in ("Coefficients", "Coefficients along the stream", "Penalty path"):
        assert set(AWKWARD) <= page.pictures[title]
    assert page.after("<i>z</i>: null or NaN", 1) == ["60"]


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_a_browser_draws_the_report(report, tmp_path):
    (inspector := report.with_name("inspector.html")).write_text(INSPECTOR)
    flags = FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0)
    command = [CHROMIUM, *flags, f"--user-data-dir={tmp_path}", inspector.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=90, check=True).stdout
    seen = json.loads(unescape(re.search("<pre>(.*)</pre>", dom)[1]))
    assert seen["drawn"] == [True] * 7
    assert set(AWKWARD) <= set(seen["cells"])
    assert (seen["foreign"], seen["overflow"]) == (0, 0)


def test_the_command_reads_a_checkpoint_while_versions_come_and_go(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    versions, model = Versions(tmp_path / "job"), streamed(batches(2))
    versions.add(model.state_)
    with ThreadPoolExecutor() as pool:
        status = pool.submit(main, ["report", "job/"])
        while not status.done():
            versions.add(model.partial_fit(next(batches())).state_)
    assert (status.result(), capsys.readouterr().out) == (0, "Wrote job.html\n")
    found = re.search(r"Learned (\S+) rows in (\d+) batches", (tmp_path / "job.html").read_text())
    assert found[1] == f"{200 * int(found[2]):,}"


def test_a_model_that_has_only_skipped_rows_is_reported(tmp_path, capsys):
    streamed([next(batches()).assign(x=np.nan)], on_bad_rows="skip").save(tmp_path / "m.glm")
    assert main(["report", str(tmp_path / "m.glm"), "--output", "-"]) == 0
    assert Page(capsys.readouterr().out).after("x: null or NaN", 1) == ["200"]


def test_the_command_never_replaces_a_model(line, tmp_path, capsys):
    line.save(path := str(tmp_path / "m.glm"))
    assert main(["report", path, "--output", path]) == 2
    assert "replace the model" in capsys.readouterr().err
    assert StreamingGLM.load(path).n_rows_ == line.n_rows_
