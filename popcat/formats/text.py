"""Text from users' files, and for messages about them."""

import json
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from popcat.core.limits import MOST_SEED_FILE_BYTES
from popcat.errors import InputError

MOST_LISTED = 8  # More would not fit a message of a line or two.
# What Excel, Notepad and PowerShell save. A seed file has too few words to tell more code pages apart.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_ANY_MESS = 100.0  # By default the library rejects text that does not look like prose.


def check_size(path: Path, size: int) -> None:
    if size > MOST_SEED_FILE_BYTES:
        raise InputError(f"{path.name} holds more than {MOST_SEED_FILE_BYTES // 2**20} MB, the limit.")


def read_text(path: Path) -> str:
    """With every line end as a line feed, and each character in its ordinary form."""
    if not path.is_file():
        raise InputError(f"The file {path} does not exist.")
    check_size(path, path.stat().st_size)
    matches = from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=_ANY_MESS)
    # The library ranks by how the text looks, but valid UTF-8 is never an accident.
    match = max(matches, key=lambda match: "utf_8" in match.could_be_from_charset, default=None)
    if match is None or "\0" in (text := str(match)):
        raise InputError(f"{path.name} is not text that POPCat can read. Save it as UTF-8.")
    text = text.replace("\ufeff", "").replace("\N{NO-BREAK SPACE}", " ")
    return unicodedata.normalize("NFC", text).replace("\r\n", "\n").replace("\r", "\n")


def parse_json(text: str, name: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{name}, line {error.lineno}: this is not valid JSON ({error.msg}).") from error
    except RecursionError as error:
        raise InputError(f"{name} is not valid JSON: it is nested too deeply.") from error


@contextmanager
def expecting(name: str, kind: str) -> Iterator[None]:
    """While a parsed document is walked, a missing or mistyped field is the file's fault."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"{name} is not {kind}: {error} is missing.") from error
    except (AttributeError, IndexError, OverflowError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"{name} is not {kind}: {error}.") from error


def listed(items: Sequence[str], most: int = MOST_LISTED) -> str:
    """Such as "a, b and c"."""
    if len(items) > most:
        return f"{', '.join(items[:most])} and {len(items) - most:,} more"
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
