"""`--explain`: each stage's values, and where they come from."""

import json
from collections.abc import Mapping
from typing import Any

from marl_epc.config import Config
from marl_epc.config.defaults import general_defaults
from marl_epc.config.layers import DEFAULT
from marl_epc.config.plan import GamePlan, possible_plans
from marl_epc.epc.preflight import check_memory
from marl_epc.errors import UsageError
from marl_epc.records.opening import notes, shown

Entries = dict[str, dict[str, Any]]
"""Each option's "value" and "source"."""


def _run_options(config: Config) -> Entries:
    options = {
        name: {"value": value, "source": config.origin.sources.get(name, DEFAULT)}
        for name, value in sorted(config.as_options().items())
    }
    for name in config.mutate or ():
        options[name]["source"] += "; --mutate gives each game its own"
    return options


def _changed(options: Entries, plan: GamePlan) -> Entries:
    return {
        name: {
            "value": change.value,
            "source": f"{change.reason}; from {shown(options[name]['value'])} "
            f"({options[name]['source']})",
        }
        for name, change in plan.changes.items()
    }


def explanation(config: Config) -> dict[str, Any]:
    """Where a game may explore again, `if_bold` has the options that then differ."""
    options, stages = _run_options(config), []
    for stage, size in enumerate(config.team_sizes):
        plan, *others = possible_plans(config, stage)
        own = options | _changed(options, plan)
        record = {
            "num_agents": size,
            "games": config.games_in(stage),
            "steps_per_game": plan.steps,
            "fine_tuning": "adaptive" if others else plan.fine_tuning,
            "schedule_start": plan.schedule_start,
            "options": own,
        }
        for other in others:
            bold = options | _changed(options, other)
            record["if_bold"] = {name: each for name, each in bold.items() if each != own[name]}
        stages.append(record)
    said = [*config.origin.notes, *notes(config)]
    try:
        check_memory(config)
    except UsageError as error:
        said.append(f"It would be refused here: {error}")
    return json.loads(json.dumps({"stages": stages, "notes": said}))


def _rows(entries: Mapping[str, Any]) -> list[str]:
    given = ((f"--{name} {shown(x['value'])}", x["source"]) for name, x in entries.items())
    return [f"  {flag:28}  {source}" for flag, source in given]


def in_words(config: Config) -> str:
    options, record = _run_options(config), explanation(config)
    general, chosen = (
        general_defaults(type(config)),
        {*config.origin.chosen, *(config.mutate or ())},
    )
    unusual = {k: v for k, v in options.items() if k in chosen or v["value"] != general[k]}
    name = config.algorithm.removesuffix("_epc").upper()
    lines = [f"{name} on {config.env}. All options but these have their general defaults:"]
    lines += _rows(unusual)
    starts = {None: "from scratch", "bold": "exploring again"}
    for number, stage in enumerate(record["stages"]):
        carrying = f"carrying on from {stage['schedule_start']:.0%} of the schedules"
        lines.append(
            f"\nStage {number}: {stage['num_agents']} agents, {stage['games']} game(s) of "
            f"{stage['steps_per_game']:,} steps, {starts.get(stage['fine_tuning'], carrying)}"
        )
        lines += _rows(_changed(options, possible_plans(config, number)[0]))
        if "if_bold" in stage:
            lines += [
                " A team that no longer succeeds starts them again:",
                *_rows(stage["if_bold"]),
            ]
    return "\n".join([*lines, "", *record["notes"]]).rstrip()
