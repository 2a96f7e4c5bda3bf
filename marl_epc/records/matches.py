"""Save the matches of a competitive stage as they are played, so that a resumed run can skip them.

To rank the teams of such a stage, each team's one side plays every team's other side. The number of
matches is thus the square of the number of teams.
"""

import math
import time

from marl_epc.formats import MATCHES, Evaluation, GameResult, Matches, upgrade
from marl_epc.records.run_folder import RunFolder
from marl_epc.utils.storage import remove, write_json


class MatchLog:
    """The results of the evaluation matches played so far between one stage's competing teams.

    Results saved earlier are loaded, provided that they belong to the same trained teams. We
    recognise those by their training times in `results`.
    """

    def __init__(self, folder: RunFolder, stage: int, results: list[GameResult]):
        self.folder, self.path = folder, folder.stage(stage) / MATCHES
        self.total = sum(result["evaluation"] is not None for result in results) ** 2
        self.count, self.saved_at = 0, time.monotonic()
        self.record = Matches(seconds=[result["seconds"] for result in results], played={})
        if self.path.exists():
            stored = upgrade(Matches, folder.read_table(self.path), self.path)
            self.record = stored if stored["seconds"] == self.record["seconds"] else self.record

    def find(self, name: str) -> Evaluation | None:
        """Return the saved result of the match called `name`, or None if it has yet to be
        played."""
        found = self.record["played"].get(name)
        return found and upgrade(Evaluation, found, self.path)

    def add(self, name: str, evaluation: Evaluation, save_after: float) -> None:
        """Record a match's result, and write the log if the last write was at least `save_after`
        seconds ago."""
        self.count += 1
        if math.isfinite(evaluation["mean_return"]):  # JSON cannot hold NaN or infinity
            self.record["played"][name] = evaluation
        if time.monotonic() - self.saved_at >= save_after:
            write_json(self.path, self.record)
            self.folder.note_time()
            self.saved_at = time.monotonic()

    def close(self) -> None:
        """Delete the file of saved matches, once the stage no longer needs it."""
        remove(self.path)
