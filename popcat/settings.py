"""The choices a user can make about a run. docs/settings.md describes each."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, ValidationError, ValidationInfo, field_validator

from popcat.errors import InputError

TrackerName = Literal["auto", "pips", "flow"]
SegmenterName = Literal["sam2", "sam", "none"]
EffortName = Literal["auto", "quick", "best"]
BoxFit = Literal["drawn", "tight"]
_MOMENT = r"^([1-9]\d*|(\d+:){1,2}\d+(\.\d+)?)$"  # A frame number, or a time such as 0:10.


class Choices(BaseModel):
    """The settings that name nothing on the machine, and so are safe to take from a Label Studio project."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    box_size: tuple[PositiveFloat, PositiveFloat] | None = None
    only_seeded: bool = False
    objects: int | None = Field(default=None, ge=1, le=1000)
    boxes: BoxFit = "drawn"
    boxes_only: bool = False
    effort: EffortName = "auto"
    tracker: TrackerName = "auto"
    segmenter: SegmenterName = "sam2"
    positional_filter: bool = True
    steps: int = Field(default=360, ge=1, le=100_000)
    self_training: bool = True
    random_seed: int = Field(default=0, ge=0, lt=2**32)
    start: str | None = Field(default=None, pattern=_MOMENT, coerce_numbers_to_str=True)
    end: str | None = Field(default=None, pattern=_MOMENT, coerce_numbers_to_str=True)
    region: tuple[float, ...] | None = None

    @field_validator("region")
    @classmethod
    def _is_an_area(cls, numbers: tuple[float, ...] | None) -> tuple[float, ...] | None:
        if numbers and (len(numbers) < 4 or len(numbers) % 2):
            raise ValueError("give x and y for two opposite corners, or for each of three or more")
        return numbers or None

    @field_validator("segmenter")
    @classmethod
    def _can_tighten(cls, name: SegmenterName, known: ValidationInfo) -> SegmenterName:
        if name == "none" and known.data.get("boxes") == "tight":
            raise ValueError("tight boxes need SAM")
        return name

    @classmethod
    def checked(cls, /, **values: Any) -> Self:
        """Build settings, or raise an `InputError` that names the field at fault."""
        try:
            return cls(**values)
        except ValidationError as error:
            first = error.errors()[0]
            known = f"there is no such setting. Choose from {', '.join(cls.model_fields)}"
            moment = "give a frame number from 1, or a time such as 0:10"
            problems = {"extra_forbidden": known, "string_pattern_mismatch": moment}
            problem = problems.get(first["type"], first["msg"].removeprefix("Value error, "))
            raise InputError(f"Setting {first['loc'][0]}: {problem}.") from error


class Settings(Choices):
    pips_weights: Path | None = None
    sam_weights: Path | None = None
    detector: str | None = None
    device: str = "auto"
