"""Reading a model from a packet, a model.json or a checkpoint. Only a checkpoint brings in torch."""

from pathlib import Path

from gramrun.errors import UserError
from gramrun.settings import InputPath, TaskSettings
from quantize.packet import MAGIC, Packet
from tictacmoe.errors import explained
from tictacmoe.model import IntegerModel
lazy from tictacmoe.checkpoint import FloatModel

SHIPPED_PACKET = Path(__file__).with_name("pretrained") / "table.packet"
MAX_FILE_BYTES = 16 << 20  # the largest architecture's resumable checkpoint is far smaller
_ZIP_MAGIC = b"PK"
_WHAT_TO_GIVE = "give a model.ckpt from training, or a model.packet or model.json from export"


class ModelSettings(TaskSettings):
    """The settings of a task that reads one model."""

    model: InputPath | None

    def inputs(self) -> list[Path]:
        return [self.model or SHIPPED_PACKET]


def load_model(path: Path | str | None = None) -> IntegerModel:
    """The model in a file, told apart by content. With no path, the trained model in the package."""
    return load_with_source(path)[0]


def load_with_source(path: Path | str | None = None) -> tuple[IntegerModel, FloatModel | None]:
    """The same, and the float model that it was quantized from if the file is a checkpoint."""
    path = SHIPPED_PACKET if path is None else Path(path)
    data = _read(path)
    if data.startswith(_ZIP_MAGIC):
        source = FloatModel.load(path)
        with explained(path):
            return source.quantize(), source
    with explained(path):
        if data.startswith(MAGIC) or path.suffix == ".packet":
            return IntegerModel.from_packet(Packet.from_bytes(data)), None
        if data.lstrip().startswith(b"{") or path.suffix == ".json":
            return IntegerModel.from_json(data), None
    raise UserError(f"{path} is not a checkpoint, a packet or JSON; {_WHAT_TO_GIVE}")


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UserError(f"cannot read {path} ({error.strerror}); {_WHAT_TO_GIVE}") from None
    if len(data) > MAX_FILE_BYTES:
        raise UserError(f"{path} is over {MAX_FILE_BYTES >> 20} MiB, too large for a tic-tac-toe model")
    return data
