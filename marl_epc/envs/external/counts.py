"""Counts that follow the team size, as users write them."""

import re


def count_for(text: object, num_agents: int) -> int | None:
    """The value of 3, N, N-1, 2N+4 or N/2, which is rounded up. None for any other text."""
    word = str(text).replace(" ", "").upper()
    if re.fullmatch(r"[0-9]{1,9}", word):
        return int(word)
    found = re.fullmatch(r"(?:([0-9]{1,6})\*?)?N(?:/([1-9][0-9]{0,5}))?([+-][0-9]{1,6})?", word)
    if not found:
        return None
    factor, divisor, offset = found.groups()
    return -(-int(factor or 1) * num_agents // int(divisor or 1)) + int(offset or 0)
