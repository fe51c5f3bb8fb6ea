"""Lightning's DDP, over a team that exists already."""

from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy

from gramrun.team import Team


class TeamEnvironment(LightningEnvironment):
    """Keeps Lightning from starting processes, and from taking a SLURM job's signals and checkpoints."""

    def __init__(self, team: Team, nodes: int) -> None:
        super().__init__()
        self._node, self._local = divmod(team.rank, max(1, team.size // nodes))

    @property
    def creates_processes_externally(self) -> bool:
        return True

    def local_rank(self) -> int:
        return self._local

    def node_rank(self) -> int:
        return self._node

    def teardown(self) -> None:
        """Lightning's would remove the launcher's `WORLD_SIZE`, which a sweep's next trial needs."""


def ddp_strategy() -> DDPStrategy:
    # Buffers hold each rank's own rollouts. A user's operator may leave a weight unused; looking for such
    # weights also fixes the order of the sums, so that a resumed run adds them as an unbroken one does.
    return DDPStrategy(broadcast_buffers=False, find_unused_parameters=True)
