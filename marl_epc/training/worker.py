"""The code that runs in a worker process, which trains one team at a time, a little per request."""

import contextlib
import time
import traceback

from marl_epc.formats import STATE
from marl_epc.training.checkpoint import restore, saved_state, team_files
from marl_epc.training.game import Game
from marl_epc.training.jobs import Report, Request
from marl_epc.utils.compute import torch_settings
from marl_epc.utils.processes import ProcessLostError
from marl_epc.utils.storage import pack, unpack

REPORT_SECONDS = 0.4
"""How long a worker trains before it reports back to the main process."""


class Worker:
    """Holds the team that a process is training, and trains it further whenever it is asked."""

    game: Game

    def advance(self, request: Request) -> Report:
        """Train for a short while as the request says, and report the new metrics and any
        checkpoints.

        An exception is not raised but returned in the report, and the team's training is then
        closed.
        """
        config = (request.job or self.game.job).config
        try:
            with torch_settings(config.threads, config.device):
                return self._advance(request)
        except (Exception, SystemExit) as error:
            report = Report(error=traceback.format_exc(), cause=f"{type(error).__name__}: {error}")
            report.lost = isinstance(error, ProcessLostError)
            with contextlib.suppress(Exception):  # report the first error, not one from closing
                self.close()
            return report

    def _advance(self, request: Request) -> Report:
        if request.job is not None:
            self.game, self.rows_sent = Game(request.job), 0
            if request.state is not None:
                restore(self.game, unpack("game state", request.state))
        game, log = self.game, self.game.log
        deadline = time.perf_counter() + (0 if request.save else REPORT_SECONDS)
        game.iterate()
        while not game.ending and time.perf_counter() < deadline:
            game.iterate()

        report = Report(game.progress, log.rows[self.rows_sent :], log.lines)
        self.rows_sent, log.lines = len(log.rows), []
        if game.ending:
            report.progress, report.result = 1, game.finish()
            report.files = team_files(game) if game.ending != "diverged" else {}
            self.close()
        elif request.save:
            report.files = team_files(game) | {STATE: pack("game state", dict(saved_state(game)))}
        return report

    def close(self) -> None:
        """Close the environments of the team in training, if there is one, and forget that team."""
        if hasattr(self, "game"):
            vars(self).pop("game").episodes.env.close()
