"""Runs the examples of the README and the docs, in a folder that holds the files they name."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from processes import ROOT

import praviC_jax as pv
from praviC_jax.main import run
from tests.datasets import layouts

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def commands(block):
    lines = block.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[3:] for line in lines if line.startswith("python -m praviC_jax.main")]


def test_your_own_network_trains_saves_loads_and_streams(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    shutil.copy(next(layouts.class_folders(tmp_path / "clips").rglob("*.mp4")), "clip.mp4")
    (_, config), (_, shell), (_, program) = blocks(ROOT / "docs" / "own-network.md")
    Path("my_config.py").write_text(config)
    for arguments in commands(shell):
        run(arguments)
    assert '"source": "clip.mp4"' in capfd.readouterr().out
    exec(program, {})


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.stem != "own-network" and "```python" in page.read_text(encoding="utf-8")],
    ids=lambda page: page.stem,
)
def test_the_python_examples_run(page, demo_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(demo_run / "model", "runs/demo/model")
    shutil.copy(next(demo_run.glob("data/*/test/*_up.mp4")), "clip.mp4")
    Path("clips.csv").write_text("path,label\nclip.mp4,up\n")
    model = pv.load("runs/demo/model")
    names = {"model": model, "video": pv.read_video("clip.mp4", model.size, model.fps)}
    for language, block in blocks(page):
        if language == "python":
            exec(block, names)
        elif "--mode=export" in block:
            run(*commands(block))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_flags_and_links_exist(page, capsys):
    for language, block in blocks(page):
        for arguments in commands(block) if language == "sh" and page.stem != "own-network" else ():
            run([*(argument for argument in arguments if argument != "..."), "--help"])
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
