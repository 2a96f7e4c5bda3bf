"""The built-in environments' `features=relations` in torch, since NumPy cannot be traced.

Each takes (rows, values) observations and their seats. An export holds them to the originals.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from marl_epc.envs.base import Spec
from marl_epc.envs.particles.contest import FOODS, NEAR
from marl_epc.envs.particles.world import COASTING
from marl_epc.envs.smax.rules import MOVES, OWN, SEEN, STRETCH


def _rows(values: Tensor, width: int) -> Tensor:
    return values.reshape(-1, int(values.shape[1]) // width, width)


def _length(offsets: Tensor) -> Tensor:
    return offsets.square().sum(dim=-1, keepdim=True).sqrt()


def _places(places: Tensor, others: Tensor, velocity: Tensor) -> Tensor:
    distance, rivals = _length(places), _length(places[:, :, None] - others[:, None]).amin(dim=2)
    ahead, lead = places - COASTING * velocity[:, None], rivals - distance
    parts = [places, (8 * ahead).tanh(), distance, 2 * rivals.clamp(max=0.5), (8 * lead).tanh()]
    return torch.cat(parts, dim=2).flatten(1)


def _food_collection(spec: Spec, seen: Tensor, _seats: Tensor) -> Tensor:
    foods, others, own = seen.split([2 * spec.num_agents, 4 * spec.num_agents - 4, 4], dim=1)
    return torch.cat(
        [_places(_rows(foods, 2), _rows(others, 4)[..., :2], own[:, 2:]), others, own], 1
    )


def _spread(spec: Spec, seen: Tensor, _seats: Tensor) -> Tensor:
    others = 2 * spec.num_agents - 2
    own, marks, offsets, _ = seen.split([4, others + 2, others, others], dim=1)
    return torch.cat([_places(_rows(marks, 2), _rows(offsets, 2), own[:, :2]), offsets, own], 1)


def _contest(spec: Spec, seen: Tensor, seats: Tensor) -> Tensor:
    others = spec.num_agents - 1
    own, food, offsets, speeds, alive = seen.split([5, 3 * FOODS, *[2 * others] * 2, others], dim=1)
    food, offsets, speeds = _rows(food, 3)[..., :2], _rows(offsets, 2), _rows(speeds, 2)

    def related(gaps: Tensor, velocities: Tensor | float) -> list[Tensor]:
        return [(NEAR * (gaps + COASTING * (velocities - own[:, None, :2]))).tanh(), _length(gaps)]

    members = torch.cat([offsets, speeds, *related(offsets, speeds), alive[..., None]], dim=2)
    is_before = (torch.arange(others) < seats[:, None]).float()[..., None]
    nobody = torch.zeros_like(members[:, :1])
    members = torch.cat([members * is_before, nobody], 1) + torch.cat(
        [nobody, members * (1 - is_before)], 1
    )
    side = torch.tensor(spec.kinds).float()[seats, None]
    food = torch.cat([food, *related(food, 0.0)], dim=2)
    return torch.cat([food.flatten(1), members.flatten(1), own, side], dim=1)


def _units(units: Tensor, first: Tensor, second: Tensor) -> Tensor:
    """As SMAX's `_describe`, with the two values that it leaves open."""
    health, offset, move, _, cooldown, kind = units.split([1, 2, 2, 1, 1, SEEN - 7], dim=2)
    distance, present = 2 * STRETCH * (_length(offset) - 0.5), (health > 0).float()
    parts = [2 * health - 1, STRETCH * offset, distance, move, cooldown]
    return torch.cat([*parts, first[..., None], second[..., None], kind, present], dim=2) * present


def _nearest(members: Tensor, count: int) -> Tensor:
    """The first of equals comes first, as in the original."""
    gaps = members[..., 3] + 1e3 * (1 - members[..., -1])
    is_earlier = torch.ones(int(gaps.shape[1]), int(gaps.shape[1])).tril(-1) > 0
    mine, theirs = gaps[:, :, None], gaps[:, None]
    ranks = ((theirs < mine) | ((theirs == mine) & is_earlier)).long().sum(dim=2)
    return (ranks[:, None] == torch.arange(count)[:, None]).float() @ members


def _smax(spec: Spec, seen: Tensor, seats: Tensor) -> Tensor:
    size, (count, kept) = spec.num_agents, (each.count or 0 for each in spec.inputs.entities)
    allies, enemies, own = seen.split([(size - 1) * SEEN, count * SEEN, OWN], dim=1)
    allies, enemies, seats = _rows(allies, SEEN), _rows(enemies, SEEN), seats[:, None]
    victims = MOVES + size - 1 - (enemies[..., 5] * (size + MOVES - 1)).round().long()
    targets = (allies[..., 5] * (count + MOVES - 1)).round().long() - MOVES
    others = torch.arange(size - 1) + (torch.arange(size - 1) >= seats).long()
    attackers = (targets[:, None] == torch.arange(count)[:, None]).float().sum(dim=2)
    hunters = (victims[:, None] == others[..., None]).float().sum(dim=2)
    enemies = _units(enemies, (victims == seats).float(), attackers / 2)
    allies = _units(allies, (allies[..., 5] > 0).float(), hunters / 2)
    friends, foes, on_me = (
        each.sum(1) for each in (allies[..., -1:], enemies[..., -1:], enemies[..., 7:8])
    )
    mine = [
        2 * own[:, :1] - 1,
        4 * own[:, 1:3] - 2,
        own[:, 3:],
        friends.log1p() - 1,
        foes.log1p() - 1,
    ]
    mine += [on_me.sqrt(), foes.clamp(max=1), _nearest(enemies, 1)[:, 0, :4]]
    parts = [enemies.flatten(1), _nearest(allies, kept).flatten(1), *mine]
    return torch.cat(parts, dim=1) * (own[:, :1] > 0)


RELATIONS: dict[str, Callable[[Spec, Tensor, Tensor], Tensor]] = {
    "food_collection": _food_collection,
    "spread": _spread,
    "grassland": _contest,
    "battle": _contest,
    "smax": _smax,
}
