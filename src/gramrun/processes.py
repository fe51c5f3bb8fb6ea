"""Forming a team: from ranks that torchrun or SLURM started, or else by starting them here.

Lightning would start ranks by repeating `sys.argv`, which repeats a whole sweep, or a caller's script.
Ours get one run's config instead. On one machine they meet through a file and talk over loopback.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch.distributed as distributed
lazy from lightning.fabric.plugins.environments import SLURMEnvironment

from gramrun.console import silenced
from gramrun.errors import UserError
from gramrun.team import Layout, Team

_PATIENCE = timedelta(days=1)  # one rank may think long over a puzzle; one that dies is noticed at once
_CONFIG, _STORE = "config.json", "store"


def outside_rank(layout: Layout) -> int | None:
    """This process's rank, if a launcher started all of them."""
    for rank, size in (("RANK", "WORLD_SIZE"), ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")):
        started = int(os.environ.get(size, 1))
        if started > 1 and rank in os.environ:
            if started != layout.size:
                raise UserError(
                    f"the launcher started {started} processes, and devices times num_nodes is "
                    f"{layout.size}. Make them equal."
                )
            return int(os.environ[rank])
    if layout.nodes > 1:
        raise UserError(
            f"num_nodes={layout.nodes} needs a launcher to start a process for each device. "
            "Use torchrun, srun, or -m hardware=multi_node."
        )
    return None


@contextmanager
def launched_team(layout: Layout, rank: int) -> Iterator[Team]:
    if "RANK" in os.environ:
        address = "env://"
    else:
        slurm = SLURMEnvironment()
        address = f"tcp://{slurm.main_address}:{slurm.main_port}"
    # The group outlives the run: a sweep's next trial could not meet at the same address again.
    if not distributed.is_initialized():
        _join(layout, rank, init_method=address)
    with silenced(rank > 0):
        yield Team(rank, layout.size)


@contextmanager
def spawned_team(layout: Layout, config: Mapping[str, Any]) -> Iterator[Team]:
    """Lead `layout.size - 1` new processes, which each run `config`."""
    with ExitStack() as stack:
        meeting = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (meeting / _CONFIG).write_text(json.dumps(dict(config), default=str))
        store = distributed.FileStore(str(meeting / _STORE), -1)
        stack.callback(_leave)  # after the followers are gone, so that none complains of it
        followers = {rank: _start(meeting, rank, stack) for rank in range(1, layout.size)}
        try:
            while store.add("ready", 0) < len(followers):
                _raise_if_lost(followers, meeting, wait=0.02)
            with _on_loopback():
                _join(layout, 0, store=store)
                yield Team(0, layout.size)
        except RuntimeError:  # how torch reports a lost peer, among other things
            _raise_if_lost(followers, meeting, wait=5)
            raise


def follow(work: Callable[[dict[str, Any], Callable[[Layout], Team]], None]) -> None:
    """The life of a spawned rank. `work` gets the config, and a function that joins the team."""
    meeting, rank = Path(sys.argv[1]), int(sys.argv[2])

    def join(layout: Layout) -> Team:
        store = distributed.FileStore(str(meeting / _STORE), -1)
        store.add("ready", 1)
        _join(layout, rank, store=store)
        return Team(rank, layout.size)

    def die_with_the_leader() -> None:
        os.read(sys.stdin.fileno(), 1)  # returns when the leader's end of the pipe closes
        os._exit(1)

    threading.Thread(target=die_with_the_leader, daemon=True).start()
    try:
        with _on_loopback(), silenced(True):
            work(json.loads((meeting / _CONFIG).read_text()), join)
    except (UserError, OSError) as error:
        sys.exit(str(error))


def _start(meeting: Path, rank: int, stack: ExitStack) -> subprocess.Popen[bytes]:
    with (meeting / f"{rank}.log").open("wb") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "gramrun.launch", str(meeting), str(rank)],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,  # Ctrl-C reaches the leader alone, which tells the others
        )
    stack.enter_context(process)
    stack.callback(process.kill)  # a follower writes nothing, so it has nothing to finish
    return process


def _raise_if_lost(followers: dict[int, subprocess.Popen[bytes]], meeting: Path, wait: float) -> None:
    deadline = time.monotonic() + wait
    while time.monotonic() < deadline:
        for rank, process in followers.items():
            if process.poll():
                said = (meeting / f"{rank}.log").read_text(errors="replace").strip()
                raise UserError(
                    f"rank {rank} stopped with status {process.returncode}. To resume, repeat the command "
                    f"with the same out=. {said}"
                ) from None
        time.sleep(0.02)


def _join(layout: Layout, rank: int, **meeting: Any) -> None:
    backend = "cpu:gloo,cuda:nccl" if layout.gpus else "gloo"
    distributed.init_process_group(backend, rank=rank, world_size=layout.size, timeout=_PATIENCE, **meeting)


def _leave() -> None:
    if distributed.is_initialized():
        distributed.destroy_process_group()


@contextmanager
def _on_loopback() -> Iterator[None]:
    """Left to themselves, Gloo and NCCL listen on the machine's outside address."""
    unset = [name for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME") if name not in os.environ]
    os.environ.update(dict.fromkeys(unset, socket.if_indextoname(1)))  # the first interface is loopback
    try:
        yield
    finally:
        for name in unset:
            del os.environ[name]
