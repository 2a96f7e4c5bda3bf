"""Record the software and hardware that produced a run."""

import contextlib
import importlib.metadata
import platform
import subprocess
from pathlib import Path

from marl_epc._version import __version__


def provenance() -> dict[str, dict[str, str] | str | None]:
    """Describe what this run is made with: library versions, git commit and processor model."""
    libraries = ("torch", "numpy", "numba", "gymnasium", "pettingzoo")
    versions = {name: importlib.metadata.version(name) for name in libraries}
    return {
        "versions": {"marl_epc": __version__, "python": platform.python_version(), **versions},
        "git_commit": _git_commit(),
        "processor": _processor(),
    }


def _git_commit() -> str | None:
    """Return the git commit of this code, or None if it does not run from a git checkout."""
    checkout = Path(__file__).parents[2]
    if not (checkout / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        answer = subprocess.run(command, cwd=checkout, capture_output=True, text=True)
    except OSError:
        return None
    return answer.stdout.strip() or None


def _processor() -> str:
    """Return the CPU's model name. We record it because a run repeats exactly only on the same
    model."""
    with contextlib.suppress(OSError):  # on Linux, `platform` gives no more than the architecture
        for line in Path("/proc/cpuinfo").read_text(errors="replace").splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
