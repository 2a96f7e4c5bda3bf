"""The run folder: where everything is, and who may write to it."""

import contextlib
import json
import shutil
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock

from marl_epc.config import Config
from marl_epc.errors import UsageError
from marl_epc.formats import (
    CLOCK,
    CONFIG,
    EXTENDING,
    LOCK,
    METRICS,
    PACKED_METRICS,
    RESULT,
    STAGE,
    SUMMARY,
    WARM_START,
    Clock,
    GameResult,
    Record,
    Row,
    Settings,
    StageResult,
    Summary,
    config_from,
    settings_of,
    upgrade,
)
from marl_epc.records.provenance import provenance
from marl_epc.utils.console import quoted
from marl_epc.utils.storage import (
    FORMAT_VERSION,
    check_version,
    claimed,
    write_json,
)
from marl_epc.utils.textfiles import (
    MOST_BYTES,
    MOST_RECORD_BYTES,
    read_bytes,
    table_in,
    text_in,
    user_path,
)
from marl_epc.utils.zips import DAMAGE, gunzipped


class RunFolder:
    def __init__(self, path: str | Path):
        self.path = user_path(path)
        self._started = time.monotonic()

    def stage(self, stage: int) -> Path:
        return self.path / f"stage-{stage}"

    def game(self, stage: int, game: int) -> Path:
        return self.stage(stage) / f"game-{game}"

    def holds(self, path: Path) -> bool:
        """Whether this file of the run is there. All reading goes through this and `read_bytes`."""
        return path.exists()

    def read_bytes(self, path: Path) -> bytes:
        return read_bytes(path, MOST_BYTES if path.name == CONFIG else MOST_RECORD_BYTES)

    def read_table(self, path: Path) -> dict[str, Any]:
        return table_in(self.read_bytes(path), path)

    def _read(self, kind: type[Record], path: Path) -> Record:
        return upgrade(kind, self.read_table(path), path)

    def command(self, verb: str) -> str:
        """A command on this run that can be pasted into a shell."""
        name = str(self.path)
        return f"python -m marl_epc {verb} {quoted('./' + name if name[0] == '-' else name)}"

    @property
    def resume_hint(self) -> str:
        if not (self.path / CONFIG).exists():
            return "Nothing was saved, so run the same command again."
        return f"The last checkpoint is whole. To go on: {self.command('resume')}"

    def unfinished(self, lack: str) -> UsageError:
        """The error for what this run lacks, with the way out."""
        config = self.read_config()
        for stage in range(config.stages):
            results = [self.read_result(stage, game) for game in range(config.games_in(stage))]
            record = self.read_stage(stage)
            if (record and "winner" not in record) or all(
                r and r["fitness"] is None for r in results
            ):
                return UsageError(
                    f"{self.path} {lack}: every game of stage {stage} diverged to NaN. Train again "
                    "with a lower learning rate."
                )
        return UsageError(f"{self.path} {lack}. Go on with: {self.command('resume')}")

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
        if EXTENDING in names:
            copies = {name for name in names if name.startswith(("stage-", CLOCK))}
            leftovers |= {EXTENDING, *copies}
        if names and not (LOCK in names and names <= leftovers):
            can_resume = CONFIG in names and SUMMARY not in names
            way_on = f", or go on with: {self.command('resume')}" if can_resume else "."
            raise UsageError(f"--run_dir {self.path} exists already. Choose another{way_on}")

    def clear_leftovers(self) -> None:
        """Make a locked, unused folder empty. Its stages are copies by an `extend` that died."""
        self.check_unused()
        for stage in self.path.glob("stage-*"):
            shutil.rmtree(stage)
        for name in (CLOCK, WARM_START, EXTENDING):
            (self.path / name).unlink(missing_ok=True)
        self._started = time.monotonic()

    def _check_no_links(self) -> None:
        """Other links are harmless: a file is always replaced, never written through."""
        for path in (
            self.path / LOCK,
            *self.path.glob("stage-*"),
            *self.path.glob("stage-*/game-*"),
        ):
            if path.is_symlink():
                raise UsageError(
                    f"{path} is a link, so the run would write outside its folder. Replace it with "
                    "a copy."
                )

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The right to write. The operating system takes it back if this process dies."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._check_no_links()
            lock = filelock.FileLock(self.path / LOCK, timeout=0).acquire()
        except filelock.Timeout:
            raise UsageError(
                f"{self.path} is being written by another process. Wait for it, or stop it."
            ) from None
        except OSError as error:
            raise self._unwritable(error) from None
        with lock, claimed(self.path, self.path / LOCK):
            self.read_clock()
            yield

    def read_clock(self) -> None:
        """Count on from the time that the folder has noted."""
        if (self.path / CLOCK).exists():
            noted = self._read(Clock, self.path / CLOCK)["wall_seconds"]
            self._started = time.monotonic() - noted

    def wall_seconds(self) -> float:
        """The time spent on the run, over all its resumptions."""
        return time.monotonic() - self._started

    def note_time(self) -> None:
        write_json(self.path / CLOCK, {"wall_seconds": self.wall_seconds()})

    def write_config(self, config: Config) -> None:
        record = {
            "format_version": FORMAT_VERSION,
            "algorithm": config.algorithm,
            "subclass": settings_of(config)["subclass"],
            **config.stored_options(),
            "run_dir": None,
            **provenance(),
        }
        write_json(self.path / CONFIG, record)

    def read_config(self) -> Config:
        path = self.path / CONFIG
        if not self.holds(path) and self.holds(self.path / EXTENDING):
            raise UsageError(f"{self.path} is from an extend that was stopped early. Run it again.")
        if not self.holds(path):
            raise UsageError(
                f"{self.path} is not a run folder: it has no {CONFIG}. Check the path."
            )
        return stored_config(self.read_table(path), path)

    def write_summary(self, summary: Mapping[str, Any]) -> None:
        write_json(self.path / SUMMARY, summary)
        for name in (CLOCK, EXTENDING):
            (self.path / name).unlink(missing_ok=True)

    @property
    def finished(self) -> bool:
        return self.holds(self.path / SUMMARY)

    def read_summary(self) -> Summary:
        if not self.finished:
            raise self.unfinished("has not finished")
        return self._read(Summary, self.path / SUMMARY)

    def read_result(self, stage: int, game: int) -> GameResult | None:
        """None while the game is not over."""
        path = self.game(stage, game) / RESULT
        return self._read(GameResult, path) if self.holds(path) else None

    def read_stage(self, stage: int) -> StageResult | None:
        """None until the stage's survivors are chosen."""
        path = self.stage(stage) / STAGE
        return self._read(StageResult, path) if self.holds(path) else None

    def metrics_file(self, stage: int, game: int) -> Path:
        """The plain file, unless there is only a gzipped one."""
        plain, packed = (self.game(stage, game) / name for name in (METRICS, PACKED_METRICS))
        return packed if self.holds(packed) and not self.holds(plain) else plain

    def has_metrics(self, stage: int, game: int) -> bool:
        return self.holds(self.metrics_file(stage, game))

    def read_metrics(self, stage: int, game: int) -> list[Row]:
        path = self.metrics_file(stage, game)
        data = self.read_bytes(path)
        try:
            text = text_in(data, path) if path.name == METRICS else gunzipped(data, path)
            rows = [json.loads(line) for line in text.splitlines() if line.strip()]
        except UsageError:
            raise
        except DAMAGE:
            raise UsageError(f"{path} is damaged. Restore it from a copy.") from None
        return upgrade(list[Row], rows, path)


def stored_config(record: dict[str, Any], path: Path) -> Config:
    """The config in the contents of a config.json."""
    check_version(record, path)
    settings = upgrade(Settings, record | {"options": options_in(record, path)}, path)
    return config_from(settings, record["format_version"], path)


def options_in(record: dict[str, Any], path: str | Path) -> dict[str, Any]:
    """The options in a config file, without what a run's own config.json adds to them."""
    if "format_version" in record:
        check_version(record, path)
    notes = ("format_version", "algorithm", "subclass", "versions", "git_commit", "processor")
    return {key: value for key, value in record.items() if key.lower() not in notes}
