"""The values that `decode=` takes."""

from typing import Annotated, Literal

from pydantic import Field

from gram.decode.backtrack import Backtrack
from gram.decode.base import Decoder
from gram.decode.descent import Descend
from gram.decode.propagation import Propagate
from gram.decode.search import Search
from gram.decode.trajectories import Greedy, Sample
from gram.decode.trajectory import Trajectory
from gram.model import Model
from gram.operators import CavityOperator
from gramrun.errors import UserError
from gramrun.settings import Count

MAX_SOLUTIONS = 10_000


class Auto(Decoder):
    """The best model-only decoder that the model supports."""

    name: Literal["auto"] = "auto"
    steps: Count | None = None


AnyDecoder = Annotated[
    Auto | Greedy | Trajectory | Sample | Backtrack | Search | Propagate | Descend,
    Field(discriminator="name"),
]


def select_decoder(requested: Decoder, model: Model | None, solution_limit: int = 1) -> Decoder:
    flags_dead_ends, decoder = model is not None and model.flags, requested
    if isinstance(requested, Auto):
        decoder_class: type[Decoder] = (
            Backtrack if flags_dead_ends else Sample if solution_limit > 1 else Greedy
        )
        if decoder_class is Greedy and model and isinstance(model.operator, CavityOperator):
            decoder_class = Trajectory  # it was trained by regeneration
        decoder = decoder_class(**requested.model_dump(exclude={"name"}, exclude_none=True))
    if isinstance(decoder, Backtrack) and not flags_dead_ends:
        raise UserError(
            "decode=backtrack needs a model that has learned to flag dead ends, and this one was trained "
            "without guesses. Use decode=auto or decode=search, or train with experiment=sudoku."
        )
    needs_cavity = isinstance(decoder, Trajectory) or (
        isinstance(decoder, Backtrack) and decoder.order == "best_first"
    )
    if needs_cavity and not (model and isinstance(model.operator, CavityOperator)):
        raise UserError("decode=trajectory and decode.order=best_first need a model of the cavity operator.")
    if not 1 <= solution_limit <= MAX_SOLUTIONS:
        raise UserError(f"solutions={solution_limit}, and it must be from 1 to {MAX_SOLUTIONS:,}.")
    if solution_limit > 1 and not decoder.can_enumerate:
        raise UserError(
            f"decode={decoder.name} gives one answer, and solutions={solution_limit}. "
            "Use decode=backtrack, sample or search."
        )
    return decoder
