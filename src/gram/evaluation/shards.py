"""Sharing a block of problems among ranks. Rank r of n takes problems r, r + n, ..., with no padding."""

import time
from collections.abc import Callable

from gram.decode.results import DecodeResultIterator
from gram.problems.problem import Problem
from gramrun.team import Team

Stream = Callable[[list[Problem]], DecodeResultIterator]

_EXCHANGE_INTERVAL_SECONDS = 1.0


def decode_sharded(team: Team, stream: Stream, problems: list[Problem]) -> DecodeResultIterator:
    """On rank 0: the results of all the problems, whichever rank decodes them."""
    if team.size == 1:
        return stream(problems)
    team.share(problems)
    return _exchange_results(team, stream, problems)


def serve_shards(team: Team, stream: Stream) -> None:
    """On another rank: decode a share of each block, until rank 0 shares `None`."""
    while (problems := team.share()) is not None:
        for _ in _exchange_results(team, stream, problems):
            pass


def _exchange_results(team: Team, stream: Stream, problems: list[Problem]) -> DecodeResultIterator:
    own_results, remaining_count = stream(problems[team.rank :: team.size]), len(problems)
    while remaining_count:
        finished, deadline = [], time.monotonic() + _EXCHANGE_INTERVAL_SECONDS
        for index, result in own_results:
            finished.append((index * team.size + team.rank, result))
            if time.monotonic() > deadline:
                break
        for part in team.gather(finished):
            remaining_count -= len(part)
            yield from part
