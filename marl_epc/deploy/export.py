"""Export a team to ONNX: choose between greedy and sampled actions, trace the networks, and check
that the graph acts as the team does."""

import contextlib
import importlib.util
import io
import json
import math
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from marl_epc.deploy.graph import Graph
from marl_epc.deploy.sets import Input
from marl_epc.envs import make_env
from marl_epc.envs.episodes import Episodes
from marl_epc.errors import UsageError
from marl_epc.formats import Evaluation
from marl_epc.nn.categorical import FORBIDDEN
from marl_epc.nn.kernels import plain_torch
from marl_epc.nn.policy import Decision, decide
from marl_epc.teams.comparison import standard_error
from marl_epc.teams.evaluation import play, summarise
from marl_epc.teams.team import Team

OPSET = 13
"""The oldest version of ONNX's operator set that can express all our networks. A user's own network
may need a newer one."""
_NEWEST_OPSET = 20
_CHECKED_STEPS = 12


Sample = tuple[dict[str, Input], Decision, np.ndarray]
"""One step of real play, against which an exported graph is checked: the graph's inputs, the
actions and logits of the original torch policy, and a flag for each agent that acted."""
Scores = dict[bool, Evaluation]
"""A team's evaluations, keyed by whether it took its most likely actions (True) or sampled them
(False)."""


class Exported(NamedTuple):
    """The bytes of an exported ONNX file, whether it acts greedily, the team's scores, and the
    version of ONNX's operator set that it needs."""

    graph: bytes
    greedy: bool
    scores: Scores
    """The team's evaluations, keyed by whether it took its most likely actions (True) or sampled
    them (False)."""
    opset: int


def _choose_greedy(team: Team, episodes: int, greedy: bool | None) -> tuple[bool, Scores]:
    """Decide whether an exported team should take its most likely actions (True) or sample them
    (False). Return that, and the scores over `episodes` episodes of each mode that was tried.

    A `greedy` other than None is the user's choice. Otherwise, since greedy agents can block each
    other for ever, greedy play must beat sampling by two standard errors: in success rate if the
    rates differ by that much, and else in return.
    """
    if team.policy.plays_greedily and greedy is False:
        raise UsageError(
            "--sampled: this team always takes its best action, and cannot sample. Drop the flag."
        )
    ways = [True] if team.policy.plays_greedily else [False, True] if greedy is None else [greedy]
    scores = {way: summarise(play(team, episodes, 0, way)) for way in ways}
    if len(ways) == 1 or episodes == 1:  # one episode gives no standard error
        return ways[0], scores
    rates = np.array([scores[way]["success_rate"] or 0 for way in ways])
    if abs(rates[1] - rates[0]) > 2 * np.sqrt((rates * (1 - rates)).sum() / (episodes - 1)):
        return bool(rates[1] > rates[0]), scores
    gain = scores[True]["mean_return"] - scores[False]["mean_return"]
    return gain > 2 * math.hypot(*map(standard_error, scores.values())) + 1e-6, scores


def _sample_steps(graph: Graph) -> Iterator[Sample]:
    """Collect test cases for an ONNX export by playing the first steps of an episode. For each
    step, yield the graph's inputs, the actions and logits of the original torch policy, and a flag
    for each exported agent that acted."""
    team, memory = graph.team, None
    generator, width = torch.Generator().manual_seed(0), graph.frame_spec.observation.size
    with contextlib.closing(make_env(team.config, team.num_agents, 1, 0)) as env:
        stream = Episodes(env, _CHECKED_STEPS, quota=1, restart=False)
        while not stream.exhausted:
            # A user's environment can give its observations as it declares them.
            view, as_declared = stream.view, getattr(env, "as_declared", None)
            observations = as_declared() if as_declared else view.observations[:, 0, -width:]
            acts = graph.is_exported & (True if view.alive is None else view.alive[:, 0])
            acts &= True if view.masks is None else view.masks[:, 0].any(axis=1)
            decision = decide(team.policy, team.spec, view, generator, memory=memory)
            yield graph.inputs(observations, view), decision, acts
            memory = decision.memory
            stream.step(decision.actions)


def _traced(graph: Graph, inputs: dict[str, Input]) -> Any:
    """Trace `graph` on these example inputs, and return it as an ONNX model whose metadata
    describes each input. The oldest operator set that works is used."""
    import onnx

    outputs, file, free = [*graph.outputs, "greedy actions"], io.BytesIO(), {}
    examples = {name: torch.tensor(each.values) for name, each in inputs.items()}
    if graph.per_agent:
        free = {name: {0: "batch"} for name in (*inputs, *outputs)}
        for name, (values, _, set_axis) in inputs.items():
            free[name] |= {1: set_axis} if set_axis else {}
            # The tracer takes an axis of length 1 to stay so.
            shape = [max(n, 2) if i in free[name] else n for i, n in enumerate(values.shape)]
            examples[name] = examples[name].new_ones(shape)
        if "masks" in inputs and (targets := graph.team.spec.target_set) and graph.sets:
            count = graph.team.spec.fixed_actions + max(targets.count or 0, 2)
            examples["masks"] = torch.ones(len(examples["masks"]), count, dtype=torch.bool)
        free["logits"] |= free.get("masks", {})
    # It warns of each shape that it fixes, and those are meant to be fixed.
    with plain_torch(), torch.no_grad(), warnings.catch_warnings(action="ignore"):
        graph(*examples.values())  # so that what is cached at a first call is a constant
        settings: Any = {"input_names": list(inputs), "output_names": outputs, "f": file}
        settings |= {"dynamic_axes": free, "dynamo": False}
        for opset in range(OPSET, _NEWEST_OPSET + 1):
            try:
                torch.onnx.export(graph, tuple(examples.values()), opset_version=opset, **settings)
                break
            except torch.onnx.OnnxExporterError:
                if opset == _NEWEST_OPSET:
                    raise
    model = onnx.load_from_string(file.getvalue())
    about, used = {}, {each.name for each in model.graph.input}
    for name, (values, meaning, _) in inputs.items():
        if name in used:
            sizes = [free.get(name, {}).get(i, n) for i, n in enumerate(values.shape)]
            about[name] = {"shape": sizes, "type": values.dtype.name, "meaning": meaning}
    way = "greedy" if graph.greedy else "sampled"
    properties = {"env": graph.team.config.env, "inputs": json.dumps(about), "actions": way}
    onnx.helper.set_model_props(model, properties)
    return model


def _check(graph: Graph, model: Any, samples: list[Sample]) -> None:
    """Verify an export: run the ONNX `model` on the recorded steps in `samples`, and raise a
    UsageError unless its logits and greedy actions agree with the original torch policy's."""
    from onnx.reference import ReferenceEvaluator

    team, box = graph.team, graph.team.spec.box
    memory: list[np.ndarray] = []
    runner: Any = ReferenceEvaluator(model)
    for inputs, decision, acts in samples:
        given = {name: each.values for name, each in inputs.items()}
        given |= {"memory": memory[0]} if memory else {}
        with np.errstate(all="ignore"):
            _, logits, *memory, actions = runner.run(None, given)
        likeliest = team.policy.distribution(torch.tensor(logits[:, None]), None).mode().numpy()
        is_used = acts[:, None] & (box.is_free if box else np.ones_like(logits, bool))
        both_logits = logits[is_used], decision.logits[:, 0].numpy()[is_used]
        both_actions = actions[acts], team.members(likeliest)[acts, 0]
        for ours, theirs in (both_logits, both_actions):
            spread = 1 + np.abs(theirs[theirs > FORBIDDEN]).max(initial=0)
            if not np.allclose(ours, theirs, 1e-3, 1e-3 * spread):
                raise UsageError(
                    "The graph does not act as the team does, so it is not written. A network of "
                    "your own must not branch on its inputs' values. Use load_team instead."
                )


def exported(
    team: Team, episodes: int, greedy: bool | None, per_agent: bool, seat: int | None
) -> Exported:
    """Export a team as an ONNX graph, and check the graph against the team.

    The team is evaluated over `episodes`. With `greedy` None, those scores decide whether the graph
    takes the most likely actions or samples. With `per_agent`, the graph holds only the shared
    network that the agent with index `seat` uses, and takes a batch of such agents.
    """
    if importlib.util.find_spec("onnx") is None:
        raise UsageError("Export needs the onnx package. Install it with: pip install onnx")
    graph = Graph(team, per_agent, seat)
    graph.greedy, scores = _choose_greedy(team, episodes, greedy)
    samples = list(_sample_steps(graph))
    model = _traced(graph, samples[0][0])
    _check(graph, model, samples)
    del model.graph.output[-1]
    return Exported(model.SerializeToString(), graph.greedy, scores, model.opset_import[0].version)
