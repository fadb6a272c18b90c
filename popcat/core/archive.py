"""Nested dataclasses of arrays in one `.npz` file, with no pickles: the arrays as they are, the rest as JSON."""

import json
import zipfile
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from popcat.core.boxes import Array
from popcat.core.records import FORMAT_VERSION
from popcat.core.tracks import Tracks, packed, unpacked
from popcat.errors import InputError


def save(path: Path, value: object, types: Mapping[str, type]) -> None:
    """`types` gives each dataclass the name that it has in the file. Those names and its fields' are the format."""
    names, arrays = {kind: name for name, kind in {"tracks": Tracks, **types}.items()}, list[Array]()

    def encode(item: Any) -> Any:
        if isinstance(item, np.ndarray) and item.dtype == object:
            return {"polygons": encode(packed(item))}
        if isinstance(item, np.ndarray):
            arrays.append(item)
            return {"array": len(arrays) - 1}
        if is_dataclass(item):
            return {names[type(item)]: {field.name: encode(getattr(item, field.name)) for field in fields(item)}}
        if isinstance(item, dict):
            return {"dict": encode(tuple(item.items()))}
        if isinstance(item, frozenset):
            return {"set": encode(tuple(sorted(item)))}
        if isinstance(item, range):
            return {"range": [item.start, item.stop]}
        if isinstance(item, tuple):
            return [encode(part) for part in item]
        return item.item() if isinstance(item, np.generic) else item

    index = json.dumps({"format_version": FORMAT_VERSION, "value": encode(value)})
    with path.open("wb") as file:
        np.savez(file, *arrays, index=np.frombuffer(index.encode(), np.uint8))


def load(path: Path, types: Mapping[str, type]) -> Any:
    def decode(item: Any) -> Any:
        if isinstance(item, list):
            return tuple(map(decode, item))
        if not isinstance(item, dict):
            return item
        ((kind, content),) = item.items()
        if kind == "array":
            return file[f"arr_{content}"]
        if kind in builders:
            return builders[kind](decode(content))
        return {"tracks": Tracks, **types}[kind](**{name: decode(part) for name, part in content.items()})

    builders: dict[str, Any] = {
        "polygons": lambda parts: unpacked(*parts),
        "dict": dict,
        "set": frozenset,
        "range": lambda ends: range(*ends),
    }
    try:
        with np.load(path) as file:
            index = json.loads(file["index"].tobytes())
            if index["format_version"] > FORMAT_VERSION:
                raise InputError(f"{path} was written by a newer POPCat. Upgrade to read it.")
            return decode(index["value"])
    except (zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged. Restore it from a backup.") from error
