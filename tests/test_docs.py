"""The docs' code runs as it is written. The tutorial and extending.md have tests of their own."""

import importlib
import operator
import re
import shlex

import pytest
from helpers import ROOT

import marl_epc
from marl_epc.cli import commands, train
from marl_epc.config import config_class

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


@pytest.fixture
def short(in_tmp, monkeypatch):
    """Every run gets a tiny budget."""
    whole, tiny = (
        marl_epc.train,
        dict(total_steps=64, num_envs=4, eval_episodes=2, max_steps=5, workers=1),
    )
    monkeypatch.setattr(
        marl_epc, "train", lambda *given, **options: whole(*given, **options | tiny)
    )


def test_the_python_interface(short, capsys):
    exec(*blocks("runs.md"), scope := {})
    assert scope["team"].num_agents == 4 and "mean_return" in capsys.readouterr().out


def test_from_a_floor_plan_to_a_graph(in_tmp, capsys):
    page = (ROOT / "docs/fleet.md").read_text()
    (in_tmp / "floor.map").write_text(re.search(r"```text\n(.*?)```", page, re.DOTALL)[1])
    (words,) = re.findall(r"^python -m marl_epc (export .*)", page, re.MULTILINE)
    assert commands.main([*shlex.split(words), "--episodes", "1", "--max_steps", "9"]) == 0
    exec(*blocks("fleet.md"), {})
    assert float(capsys.readouterr().out.split()[-1]) > 0.3


def test_every_public_name_exists():
    rows = re.findall(r"^\| `(\S+)` \| (.*?) \|", (ROOT / "docs/interface.md").read_text(), re.M)
    found = [
        operator.attrgetter(name)(importlib.import_module(module))
        for module, names in rows
        for name in re.findall(r"`(\S+)`", names)
    ]
    assert len(found) > 30 and all(map(callable, found))


def test_every_training_command_on_a_built_in_task_is_accepted(monkeypatch):
    monkeypatch.chdir(ROOT)
    text = "\n".join(page.read_text().replace("\\\n", "") for page in PAGES)
    lines = re.findall(r"^python -m (m\w+o|maddpg|qmix)_epc\S* (.*)", text, re.MULTILINE)
    outside = re.compile(r"--env \S+:|smax|HEAD|floor.map")
    tried = [(name, words) for name, words in lines if not outside.search(words)]
    for name, words in tried:
        given = [*shlex.split(words, comments=True), "--explain"]
        assert train.main(config_class(name), name, given) == 0, words
    assert len(tried) > 5
