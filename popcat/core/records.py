"""JSON files that carry a format version."""

import json
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from popcat.errors import InputError

FORMAT_VERSION = 2


class Versioned(BaseModel):
    format_version: int = FORMAT_VERSION

    @classmethod
    def load(cls, path: Path, remedy: str) -> Self:
        """`remedy` is what to tell someone whose file is missing or is of another kind."""
        try:
            stored = json.loads(path.read_bytes())
            if stored["format_version"] > FORMAT_VERSION:
                raise InputError(f"{path} was written by a newer POPCat. Upgrade to read it.")
            # Every field that a later version adds has a default that is true of the earlier files.
            return cls.model_validate(stored | {"format_version": FORMAT_VERSION})
        except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path.parent} has no readable {path.name}. {remedy}") from error
