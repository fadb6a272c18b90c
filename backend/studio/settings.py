"""A project's own settings, from the "extra params" field of its model connection."""

import json
from pathlib import Path
from typing import Any, Literal

from popcat_backend.config import Config, listed
from pydantic import Field, NonNegativeInt

from popcat.errors import InputError
from popcat.settings import Choices, Settings


class ProjectSettings(Choices):
    """Anyone who can edit the project sets these, so none of them is a path: files are the operator's to name."""

    detector: str | None = None
    pre_annotate: tuple[str, ...] = ()
    pre_annotate_classes: tuple[str, ...] = ()
    polygon_frames: NonNegativeInt | Literal["all"] = 100
    segment_tracks: int = Field(default=500, ge=1)

    def for_pipeline(self, config: Config) -> Settings:
        return Settings(
            **{name: getattr(self, name) for name in Choices.model_fields},
            detector=offered(self.detector, config) if self.detector else None,
            device=config.device,
            pips_weights=config.pips_weights,
            sam_weights=config.sam_weights,
        )


def offered(name: str, config: Config) -> str:
    """The entry of POPCAT_DETECTORS that a project means by `name`: a hub model, or a file by its last part."""
    entries = {Path(entry).name if Path(entry).is_absolute() else entry: entry for entry in listed(config.detectors)}
    if name not in entries:
        raise InputError(
            f"The detector {name!r} is not offered. Choose from {', '.join(entries) or 'none'}, "
            "or add it to POPCAT_DETECTORS on the backend."
        )
    return entries[name]


def read_settings(extra_params: Any, config: Config) -> ProjectSettings:
    """Label Studio's form sends a string, and its API an object or nothing."""
    try:
        values = json.loads(extra_params.strip() or "{}") if isinstance(extra_params, str) else extra_params or {}
    except json.JSONDecodeError as error:
        raise InputError(
            f'The extra params are not JSON ({error.msg}). Write them as {{"only_seeded": true}}.'
        ) from error
    if not isinstance(values, dict):
        raise InputError('The extra params must be a JSON object, such as {"only_seeded": true}.')
    settings = ProjectSettings.checked(**values)
    for name in filter(None, (settings.detector, *settings.pre_annotate)):
        offered(name, config)
    return settings
