"""The choices a user can make about a run."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, ValidationError

from popcat.errors import InputError

TrackerName = Literal["auto", "pips", "flow"]
SegmenterName = Literal["sam2", "sam", "none"]


class Settings(BaseModel):
    """docs/settings.md describes each field."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    box_size: tuple[PositiveFloat, PositiveFloat] | None = None
    only_seeded: bool = False
    boxes_only: bool = False
    tracker: TrackerName = "auto"
    pips_weights: Path | None = None
    segmenter: SegmenterName = "sam2"
    sam_weights: Path | None = None
    positional_filter: bool = True
    detector: str | None = None
    steps: int = Field(default=400, ge=1, le=100_000)
    self_training: bool = True
    device: str = "auto"
    random_seed: int = Field(default=0, ge=0)

    @classmethod
    def checked(cls, **values: Any) -> "Settings":
        """Build settings, or raise an `InputError` that names the field at fault."""
        try:
            return cls(**values)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"Setting {first['loc'][0]}: {first['msg']}.") from error
