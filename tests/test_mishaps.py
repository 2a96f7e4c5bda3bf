"""Kills, replaced folders, damaged and hostile files, and other systems."""

import gzip
import importlib.util
import json
import os
import shutil
import signal
import struct
import tracemalloc
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers import ONE_GAME, ROOT, TINY, assert_same_run, config_of

import marl_epc
from marl_epc.cli.commands import main
from marl_epc.epc.recorded import _FolderArena
from marl_epc.epc.selection import ranking
from marl_epc.plots import plot
from marl_epc.records.progress import Progress
from marl_epc.records.run_folder import RunFolder
from marl_epc.training.jobs import Job, Report
from marl_epc.utils import console, storage, zips

SIDES = dict(env="grassland", num_agents=5, max_steps=3, total_steps=16, eval_episodes=2)
SIDES |= dict(first_games=3, parallel_games=2, eval_every=16)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    home = tmp_path_factory.mktemp("pair")
    for seed in (0, 1):
        options = ONE_GAME["mappo"] | dict(total_steps=96, eval_every=96, seed=seed)
        marl_epc.train("mappo", **options, run_dir=home / f"seed-{seed}", quiet=True)
    return home


@pytest.fixture
def run(pair, tmp_path):
    return shutil.copytree(pair / "seed-0", tmp_path / "run")


def snapshots_at_each_write(monkeypatch, folder, home):
    """Copies of the folder, as a kill just before each of its files is replaced would leave it."""
    copies, replace = [], storage._replace

    def copying(partial, path):
        if path.is_relative_to(folder):
            copies.append(shutil.copytree(folder, home / f"killed-{len(copies)}"))
        replace(partial, path)

    monkeypatch.setattr(storage, "_replace", copying)
    return copies


def test_an_extend_that_is_killed_anywhere_can_be_run_again(run, tmp_path, monkeypatch):
    copies = snapshots_at_each_write(monkeypatch, tmp_path / "whole", tmp_path)
    marl_epc.extend(run, [3], tmp_path / "whole", 32, quiet=True)
    assert len(copies) > 10 and not (copies[3] / "config.json").exists()
    with pytest.raises(marl_epc.UsageError, match="Run it again"):
        marl_epc.resume(copies[3])
    for index, copy in enumerate(copies):
        if index % 2 and (copy / "config.json").exists():
            marl_epc.resume(copy, quiet=True)
        else:
            marl_epc.extend(run, [3], copy, 32, quiet=True)
        assert_same_run(tmp_path / "whole", copy)
    with pytest.raises(marl_epc.UsageError, match="exists already"):
        marl_epc.extend(run, [3], tmp_path / "whole", 32)


def test_selection_with_two_sides_shows_progress_and_goes_on_after_a_stop(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr("marl_epc.records.progress.LOG_SECONDS", 0)
    marl_epc.train(config_of("mappo", **SIDES), run_dir=tmp_path / "whole")
    assert "selection, match 9 of 9" in capsys.readouterr().out
    matches, play = [], _FolderArena._evaluate

    def counted(arena, genome, episodes, seed, opponent):
        matches.append((genome.place, opponent.place))
        if len(matches) == 4:
            signal.raise_signal(signal.SIGINT)
        return play(arena, genome, episodes, seed, opponent)

    monkeypatch.setattr(_FolderArena, "_evaluate", counted)
    with pytest.raises(KeyboardInterrupt):
        marl_epc.train(config_of("mappo", **SIDES), run_dir=tmp_path / "cut", quiet=True)
    assert len(matches) == 4
    marl_epc.resume(tmp_path / "cut", quiet=True)
    assert len(matches) == len(set(matches)) == 9 and not list(tmp_path.rglob("matches.json"))
    assert_same_run(tmp_path / "whole", tmp_path / "cut")


def test_a_run_that_wakes_in_anothers_folder_writes_nothing(pair, tmp_path):
    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    def meanwhile(row):
        if not left:
            shutil.rmtree(tmp_path / "run")
            shutil.copytree(pair / "seed-1", tmp_path / "run")
            left.update(contents())

    left, options = {}, ONE_GAME["mappo"] | dict(checkpoint_seconds=0, run_dir=tmp_path / "run")
    with pytest.raises(marl_epc.RunError, match="deleted, moved or replaced"):
        marl_epc.train("mappo", **options, callback=meanwhile, quiet=True)
    assert contents() == left


@pytest.mark.parametrize("is_bare", [False, True])
def test_another_runs_summary_is_refused(is_bare, pair, run, capsys):
    summary = json.loads((pair / "seed-1/summary.json").read_text())
    if is_bare:  # as an earlier release's, from an archive
        del summary["seed"]
        (run / "stage-0/game-0/result.json").unlink()
    (run / "summary.json").write_text(json.dumps(summary))
    for words in (["compare", run, pair], ["plot", run, "--out", run / "a.png"]):
        assert main(list(map(str, words))) == 2
        assert "summary.json does not belong" in capsys.readouterr().err


def test_missing_metrics_are_told(pair, run, capsys):
    (run / "stage-0/game-0/metrics.jsonl").unlink()
    assert "lacks the metrics of 1" in " ".join(marl_epc.compare(run, pair)["notes"])
    plot([run, pair / "seed-1"], run / "a.png")
    assert "lacks the metrics of 1" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda tree, name: tree["weights"][name].fill(np.nan), "NaN or infinite"),
        (lambda tree, name: tree["weights"].update({name: np.zeros((1, 8))}), "for 2 weight set"),
        (lambda tree, name: tree["weights"].update({name: "text"}), "no array"),
        (lambda tree, name: tree.update(sets=[0, 5]), "do not fit each other"),
        (lambda tree, name: tree.update(roles=["one"]), "do not fit each other"),
    ],
)
def test_a_team_that_cannot_be_right_is_refused(change, message, run):
    tree = storage.unpack("team", run / "team.npz")
    change(tree, "critic.head.last.weight")
    (run / "team.npz").write_bytes(storage.pack("team", tree))
    with pytest.raises(marl_epc.UsageError, match=message):
        marl_epc.load_team(run, num_agents=4)


def test_nothing_unpacks_beyond_the_limit(run, tmp_path, monkeypatch):
    monkeypatch.setattr(zips, "MOST_GROWTH", 2**20)
    blank = b" " * 2**24
    for name, member in (("a.zip", "r/config.json"), ("a.npz", "outline.npy")):
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(member, blank)
        data = (tmp_path / name).read_bytes()
        lie = data.replace(struct.pack("<I", len(blank)), struct.pack("<I", 99))
        (tmp_path / f"lying-{name}").write_bytes(lie)
    (run / "stage-0/game-0/metrics.jsonl").unlink()
    (run / "stage-0/game-0/metrics.jsonl.gz").write_bytes(gzip.compress(blank))
    tracemalloc.start()
    for load, name, message in [
        (marl_epc.load_metrics, "a.zip", "our limit"),
        (marl_epc.load_team, "a.npz", "our limit"),
        (marl_epc.load_metrics, "run", "our limit"),
        (marl_epc.load_metrics, "lying-a.zip", "is damaged"),
        (marl_epc.load_team, "lying-a.npz", "damaged"),
    ]:
        tracemalloc.reset_peak()
        before = tracemalloc.get_traced_memory()[0]
        with pytest.raises(marl_epc.UsageError, match=message):
            load(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] - before < len(blank) / 2
    tracemalloc.stop()


def test_a_wrong_path_in_an_archive_names_the_part():
    with pytest.raises(marl_epc.UsageError, match=r"seed-3000, .*battle-epc has no seed-7"):
        marl_epc.load_metrics(ROOT / "runs/published/battle.zip/battle-epc/seed-7/deeper")


def test_a_new_stage_does_not_show_the_last_ones_figures(monkeypatch, capsys):
    monkeypatch.setattr("marl_epc.records.progress.LOG_SECONDS", 0)
    config = config_of("mappo", **TINY["mappo"])
    progress, scores = Progress(config), dict(success_rate=1, mean_return=-77, mean_length=3)
    for stage, share, rows in ((0, 0, []), (0, 1, [{"train": scores}]), (1, 0.1, []), (1, 0.2, [])):
        progress.update(Job(config, stage, 0), Report(share, rows))
    first, *later = capsys.readouterr().out.splitlines()
    assert "-77" in first and later and not any("-77" in line for line in later)


def test_letters_that_the_font_lacks_get_one_line_at_most(run, capsys):
    with warnings.catch_warnings(action="error", category=UserWarning):
        plot([run], run / "a.png", labels=["实验一"])
        assert capsys.readouterr().err.count("\n") <= 1
        legend = plot([run], run / "a.png", labels=["\u2a01\U0001d49c"]).legends[0]
    assert len(legend.texts[0].get_fontfamily()) > 1 and not capsys.readouterr().err


def test_a_lucky_success_does_not_beat_a_far_better_return_and_a_steady_one_does():
    def played(mean, success):
        return dict(episodes=54, success_rate=success, mean_return=mean, std_return=9e3)

    trained, clone, finisher = played(-1e5, 0), played(-3e5, 1 / 54), played(-2e5, 0.8)
    results = [dict(fitness=x["mean_return"], evaluation=x) for x in (clone, trained, finisher)]
    assert ranking(config_of("mappo"), results) == [2, 1, 0]


def test_on_windows_a_write_waits_for_a_reader(tmp_path, monkeypatch):
    refusals, replace = [PermissionError()] * 3, Path.replace

    def busy(*paths):
        if refusals:
            raise refusals.pop()
        return replace(*paths)

    monkeypatch.setattr(Path, "replace", busy)
    with pytest.raises(PermissionError):
        storage.write_atomically(tmp_path / "a", "new")
    monkeypatch.setattr(console, "WINDOWS", True)
    storage.write_atomically(tmp_path / "a", "new")
    assert os.listdir(tmp_path) == ["a"] and not refusals


@pytest.mark.parametrize(
    ("system", "message"),
    [
        (((3, 9), "Linux", "x86_64", ""), "This is Python 3.9"),
        (((3, 12), "Darwin", "x86_64", "15.1"), "Intel"),
        (((3, 12), "Darwin", "arm64", "13.6"), "before 14"),
        (((3, 12), "Windows", "arm64", ""), "x64"),
        (((3, 12), "Darwin", "arm64", "14.0"), None),
        (((3, 14), "Windows", "AMD64", ""), None),
    ],
)
def test_the_installer_says_what_stands_in_the_way(system, message):
    spec = importlib.util.spec_from_file_location("install", ROOT / "install.py")
    spec.loader.exec_module(install := importlib.util.module_from_spec(spec))
    assert message in install.obstacle(*system) if message else not install.obstacle(*system)


def test_a_folder_of_other_files_is_never_cleared(tmp_path):
    for name in (".lock", ".extending", "notes.txt"):
        (tmp_path / name).touch()
    with pytest.raises(marl_epc.UsageError, match="exists already"):
        RunFolder(tmp_path).clear_leftovers()
