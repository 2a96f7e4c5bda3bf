"""The run folder: where everything is, and who may write to it."""

import contextlib
import gzip
import importlib.metadata
import json
import platform
import shlex
import subprocess
import time
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import filelock

from marl_epc import __version__
from marl_epc.config import Config, config_class
from marl_epc.errors import UsageError
from marl_epc.teams.genome import Genome
from marl_epc.utils.storage import FORMAT_VERSION, check_version, write_atomically, write_json
from marl_epc.utils.textfiles import read_table, read_text, user_path

CONFIG, SUMMARY, TEAM, WARM_START = "config.json", "summary.json", "team.npz", "warm_start.npz"
CLOCK, LOCK = "clock.json", ".lock"
BEST, LATEST, STATE = "best.npz", "latest.npz", "state.npz"
METRICS, PACKED_METRICS, RESULT = "metrics.jsonl", "metrics.jsonl.gz", "result.json"


def _git_commit() -> str | None:
    """The commit of the checkout that this code runs from, if it does."""
    checkout = Path(__file__).parents[2]
    if not (checkout / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        return (
            subprocess.run(command, cwd=checkout, capture_output=True, text=True).stdout.strip()
            or None
        )
    except OSError:
        return None


def _processor() -> str:
    """Its model, since a run repeats exactly only on the same one."""
    with contextlib.suppress(OSError):  # on Linux, `platform` gives no more than the architecture
        for line in Path("/proc/cpuinfo").read_text(errors="replace").splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


class RunFolder:
    def __init__(self, path: str | Path):
        self.path = user_path(path)
        self._started = time.monotonic()

    def stage(self, stage: int) -> Path:
        return self.path / f"stage-{stage}"

    def game(self, stage: int, game: int) -> Path:
        return self.stage(stage) / f"game-{game}"

    def command(self, verb: str) -> str:
        """A command on this run that can be pasted into a shell."""
        name = str(self.path)
        return f"python -m marl_epc {verb} {shlex.quote('./' + name if name[0] == '-' else name)}"

    @property
    def resume_hint(self) -> str:
        return f"The last checkpoint is whole. To go on: {self.command('resume')}"

    def _unwritable(self, error: OSError) -> UsageError:
        return UsageError(f"Cannot write to {self.path}: {error.strerror}. Choose another folder.")

    def check_unused(self) -> None:
        """A folder may hold only what a run that was killed before it wrote its config leaves."""
        leftovers = {LOCK, f"{CONFIG}.partial", WARM_START, f"{WARM_START}.partial"}
        try:
            names = {entry.name for entry in self.path.iterdir()}
        except FileNotFoundError:
            return
        except OSError as error:
            raise self._unwritable(error) from None
        if names and not (LOCK in names and names <= leftovers):
            raise UsageError(
                f"--run_dir {self.path} exists already. Choose another, or go on with: "
                + self.command("resume")
            )

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The right to write. The operating system takes it back if this process dies."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = filelock.FileLock(self.path / LOCK, timeout=0).acquire()
        except filelock.Timeout:
            raise UsageError(
                f"{self.path} is being written by another process. Wait for it, or stop it."
            ) from None
        except OSError as error:
            raise self._unwritable(error) from None
        with lock:
            if (self.path / CLOCK).exists():
                self._started = time.monotonic() - read_table(self.path / CLOCK)["wall_seconds"]
            yield

    def wall_seconds(self) -> float:
        """The time spent on the run, over all its resumptions."""
        return time.monotonic() - self._started

    def note_time(self) -> None:
        write_json(self.path / CLOCK, {"wall_seconds": self.wall_seconds()})

    def write_config(self, config: Config) -> None:
        libraries = ("torch", "numpy", "gymnasium", "pettingzoo")
        versions = {name: importlib.metadata.version(name) for name in libraries}
        record = {
            "format_version": FORMAT_VERSION,
            "algorithm": config.algorithm,
            **config.as_options(),
            "run_dir": None,
            "versions": {"marl_epc": __version__, "python": platform.python_version(), **versions},
            "git_commit": _git_commit(),
            "processor": _processor(),
        }
        write_json(self.path / CONFIG, record)

    def read_config(self) -> Config:
        path = self.path / CONFIG
        if not path.is_file():
            raise UsageError(
                f"{self.path} is not a run folder: it has no {CONFIG}. Check the path."
            )
        record = read_table(path)
        check_version(record, path)
        return config_class(record.get("algorithm")).from_options(options_in(record, path))

    def write_summary(self, summary: dict[str, Any]) -> None:
        write_json(self.path / SUMMARY, summary)
        (self.path / CLOCK).unlink(missing_ok=True)

    @property
    def finished(self) -> bool:
        return (self.path / SUMMARY).exists()

    def read_summary(self) -> dict[str, Any]:
        if not self.finished:
            self.read_config()
            raise UsageError(f"{self.path} has not finished. Go on with: {self.command('resume')}")
        summary = read_table(self.path / SUMMARY)
        check_version(summary, self.path / SUMMARY)
        return summary

    def metrics_file(self, stage: int, game: int) -> Path:
        """The plain file, unless there is only a gzipped one."""
        plain, packed = (self.game(stage, game) / name for name in (METRICS, PACKED_METRICS))
        return packed if packed.exists() and not plain.exists() else plain

    def read_metrics(self, stage: int, game: int) -> list[dict[str, Any]]:
        path = self.metrics_file(stage, game)
        try:
            text = read_text(path) if path.name == METRICS else gzip.decompress(path.read_bytes())
            return [json.loads(line) for line in text.splitlines() if line.strip()]
        except (json.JSONDecodeError, UnicodeDecodeError, EOFError, gzip.BadGzipFile, zlib.error):
            raise UsageError(f"{path} is damaged. Restore it from a copy.") from None

    def pack_metrics(self) -> None:
        """Gzip a finished run's metrics, to under a third of their size."""
        self.read_summary()
        for path in self.path.glob(f"stage-*/game-*/{METRICS}"):
            packed = gzip.compress(path.read_bytes(), mtime=0)
            write_atomically(path.with_name(PACKED_METRICS), packed)
            path.unlink()


def options_in(record: dict[str, Any], path: str | Path) -> dict[str, Any]:
    """The options in a config file, without what a run's own config.json adds to them."""
    if "format_version" in record:
        check_version(record, path)
    notes = ("format_version", "algorithm", "versions", "git_commit", "processor")
    return {key: value for key, value in record.items() if key.lower() not in notes}


def find_team(path: Path) -> Genome:
    """The team in a file or a game's folder; of a run, the final one or the best so far."""
    path = user_path(path)
    if path.is_file():
        return Genome.read(path)
    if (path / BEST).exists():
        return Genome.read(path / BEST)
    folder = RunFolder(path)
    config = folder.read_config()
    if folder.finished:
        return Genome.read(path / TEAM)

    def best_return(stage: int, game: int) -> float:
        rows = folder.read_metrics(stage, game)
        return max((r["eval"]["mean_return"] for r in rows if "eval" in r), default=-float("inf"))

    for stage in reversed(range(config.stages)):
        saved = [
            game
            for game in range(config.games_in(stage))
            if all((folder.game(stage, game) / name).exists() for name in (BEST, METRICS))
        ]
        if saved:
            returns = [best_return(stage, game) for game in saved]
            return Genome.read(folder.game(stage, saved[returns.index(max(returns))]) / BEST)
    raise UsageError(f"{path} has no checkpoint yet. Go on with: {folder.command('resume')}")


def find_runs(paths: Sequence[str | Path]) -> list[RunFolder]:
    """These run folders, and those up to two levels below any that is not one."""
    found: dict[Path, RunFolder] = {}
    for path in (user_path(each) for each in paths):
        below = sorted(
            each.parent for depth in ("*", "*/*") for each in path.glob(f"{depth}/{CONFIG}")
        )
        for run in [path] if (path / CONFIG).exists() or not below else below:
            found[run.resolve()] = RunFolder(run)
            found[run.resolve()].read_config()
    return list(found.values())
