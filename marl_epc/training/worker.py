"""What runs in a worker: one game at a time, played on at request."""

import contextlib
import traceback

from marl_epc.formats import STATE
from marl_epc.training.game import Game
from marl_epc.training.jobs import Report, Request
from marl_epc.utils.compute import torch_settings
from marl_epc.utils.processes import ProcessLostError
from marl_epc.utils.storage import pack, unpack


class Worker:
    game: Game

    def advance(self, request: Request) -> Report:
        config = (request.job or self.game.job).config
        try:
            with torch_settings(config.threads):
                return self._advance(request)
        except (Exception, SystemExit) as error:
            report = Report(error=traceback.format_exc(), cause=f"{type(error).__name__}: {error}")
            report.lost = isinstance(error, ProcessLostError)
            with contextlib.suppress(Exception):  # the first error is the one to tell
                self.close()
            return report

    def _advance(self, request: Request) -> Report:
        if request.job is not None:
            self.game, self.rows_sent = Game(request.job), 0
            if request.state is not None:
                self.game.load_state_dict(unpack("game state", request.state))
        game = self.game
        if request.save:
            game.iterate()
        else:
            game.play_on()

        report = Report(game.progress, game.rows[self.rows_sent :], game.episode_lines)
        self.rows_sent, game.episode_lines = len(game.rows), []
        if game.ending:
            report.progress, report.result = 1, game.finish()
            report.files = game.team_files() if game.ending != "diverged" else {}
            self.close()
        elif request.save:
            report.files = game.team_files() | {STATE: pack("game state", dict(game.state_dict()))}
        return report

    def close(self) -> None:
        if hasattr(self, "game"):
            vars(self).pop("game").episodes.env.close()
