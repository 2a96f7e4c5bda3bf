"""docs/tutorial.md, as it is written."""

import re
import shlex
import shutil

import pytest
from helpers import ROOT, summary_of

from mappo_epc import Config
from marl_epc.cli import commands, train


def test_the_tutorial_leads_to_a_drone_that_flies_to_its_parcel(in_tmp, monkeypatch, capsys):
    pytest.importorskip("onnxruntime")
    shutil.copy(ROOT / "examples/drones.py", in_tmp)
    monkeypatch.syspath_prepend(in_tmp)
    page = (ROOT / "docs/tutorial.md").read_text().replace("\\\n", "")
    for package, words in re.findall(r"^python -m (\w+) (.*)", page, re.MULTILINE):
        if package == "marl_epc":
            assert commands.main(shlex.split(words)) == 0
        else:
            assert train.main(Config, package, [*shlex.split(words), "--workers", "1"]) == 0
    assert re.search("Look for `(.*?)`", page)[1] in capsys.readouterr().out
    assert summary_of(in_tmp / "runs/drones")["evaluation"]["delivered"] > 0.7
    assert (in_tmp / "curves.png").read_bytes().startswith(b"\x89PNG")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert capsys.readouterr().out == "[1]\n"
