"""Direct the training of one team from the main process: make the requests for a worker, and write
the worker's answers to the run folder."""

import json
import time

from marl_epc.errors import RunError
from marl_epc.formats import METRICS, RESULT, STATE, Row
from marl_epc.records.events import GameEvents
from marl_epc.records.progress import Progress
from marl_epc.records.run_folder import RunFolder
from marl_epc.training.jobs import Job, Report, Request
from marl_epc.utils.storage import check_claim, remove, to_json, write_atomically, write_json

ATTEMPTS = 3
"""A run fails once a team's worker has died this many times with no checkpoint in between."""


def _line(row: Row) -> str:
    """Format a row of metrics as a line of JSON. Numbers are rounded to five significant digits, to
    keep the files of whole studies small enough for version control."""
    rounded = json.loads(json.dumps(row), parse_float=lambda text: float(f"{float(text):.5g}"))
    return to_json(rounded, separators=(",", ":")) + "\n"


class Recorder:
    """Follows the training of one team from the main process, and writes its files.

    The scheduler sends this object's requests to a worker, and hands the worker's reports to
    `take`. `result` is None until the training has finished, in this process or an earlier one.
    """

    def __init__(self, job: Job, folder: RunFolder, progress: Progress):
        self.job, self.folder, self.progress = job, folder, progress
        self.path = folder.game(job.stage, job.game)
        self.crashes = 0
        self.result = folder.read_result(job.stage, job.game)
        if self.result:
            remove(self.path / STATE)
            progress.skip(job)

    def begin(self) -> Request:
        """Make the request that starts this team's training, from its last checkpoint if it has
        one. Metrics logged after that checkpoint are dropped."""
        check_claim(self.path)
        self.path.mkdir(parents=True, exist_ok=True)
        self.rows: list[Row] = []
        self.events = GameEvents(self.path, self.job)
        self.saved_at = time.monotonic()
        state = self.path / STATE
        saved = state.read_bytes() if state.exists() else None
        return Request(self.job, saved, save=self.job.config.checkpoint_seconds == 0)

    def next_request(self, stopping: bool) -> Request:
        """Make the request to continue training. It asks for a checkpoint if one is due, or if the
        run is `stopping`."""
        due = time.monotonic() - self.saved_at >= self.job.config.checkpoint_seconds
        return Request(save=due or stopping)

    def note_lost_worker(self) -> None:
        """Tell the user that this team's worker died, or raise a RunError if that keeps
        happening."""
        self.crashes += 1
        if self.crashes == ATTEMPTS:
            raise RunError(
                f"The worker for {self.path} was lost {ATTEMPTS} times in a row; it may be out "
                f"of memory, or find no room on the cluster. {self.folder.resume_hint}"
            )
        self.progress.say(f"The worker for {self.path} was lost. Trying again.")

    def take(self, report: Report) -> None:
        """Write a worker's report to the run folder: its metrics, and any checkpoints and final
        result. If it reports an error, save the traceback and raise a RunError."""
        if report.error:
            write_atomically(self.path / "error.txt", report.error)
            raise RunError(
                f"A game failed with {report.cause or report.error}\n"
                f"The traceback is in {self.path / 'error.txt'}. Mend the cause first. "
                + self.folder.resume_hint
            )
        self.rows += report.rows
        self.events.add(report.rows)
        for name, data in report.files.items():
            write_atomically(self.path / name, data)
        if report.files or report.result:
            write_atomically(self.path / METRICS, "".join(map(_line, self.rows)))
            self.folder.note_time()
            self.saved_at, self.crashes = time.monotonic(), 0
        if report.result:
            self.result = report.result
            self.events.finish(self.result)
            write_json(self.path / RESULT, self.result)
            for name in (STATE, "error.txt"):
                remove(self.path / name)
        self.progress.update(self.job, report)
