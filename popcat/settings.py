"""The choices a user can make about a run. docs/settings.md describes each."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, ValidationError

from popcat.errors import InputError

TrackerName = Literal["auto", "pips", "flow"]
SegmenterName = Literal["sam2", "sam", "none"]


class Choices(BaseModel):
    """The settings that name nothing on the machine, and so are safe to take from a Label Studio project."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    box_size: tuple[PositiveFloat, PositiveFloat] | None = None
    only_seeded: bool = False
    boxes_only: bool = False
    tracker: TrackerName = "auto"
    segmenter: SegmenterName = "sam2"
    positional_filter: bool = True
    steps: int = Field(default=400, ge=1, le=100_000)
    self_training: bool = True
    random_seed: int = Field(default=0, ge=0, lt=2**32)

    @classmethod
    def checked(cls, /, **values: Any) -> Self:
        """Build settings, or raise an `InputError` that names the field at fault."""
        try:
            return cls(**values)
        except ValidationError as error:
            first = error.errors()[0]
            known = f"there is no such setting. Choose from {', '.join(cls.model_fields)}"
            problem = known if first["type"] == "extra_forbidden" else first["msg"]
            raise InputError(f"Setting {first['loc'][0]}: {problem}.") from error


class Settings(Choices):
    pips_weights: Path | None = None
    sam_weights: Path | None = None
    detector: str | None = None
    device: str = "auto"
