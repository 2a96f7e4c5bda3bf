"""Build the user's own network that `--actor_network` or `--critic_network` names."""

from typing import Any

from torch import nn

from marl_epc.errors import UsageError
from marl_epc.utils.importing import imported


def named_network(flag: str, text: str, inputs: int, outputs: int) -> Any:
    """Import the class or function that `text` names as "MODULE:NAME", and call it with the numbers
    of inputs and outputs to build a network. `flag` is the option to blame in error messages."""
    module, _, name = text.partition(":")
    factory = getattr(imported(module, flag), name, None)
    if not callable(factory):
        raise UsageError(
            f"{flag}: {module} has no network called {name!r}. Write MODULE:NAME, for a subclass "
            "of nn.Module or a function that makes one."
        )
    try:
        network = factory(inputs, outputs)
    except Exception as error:
        raise UsageError(
            f"{flag}: {name}({inputs}, {outputs}) failed with {type(error).__name__}: {error}. It "
            "must take the numbers of inputs and of outputs."
        ) from error
    if not (isinstance(network, nn.Module) and list(network.parameters())):
        raise UsageError(f"{flag}: {name} must give an nn.Module that has parameters.")
    return network
