"""Label every frame of a video from boxes on one. docs/cli.md describes these names."""

from importlib import import_module
from typing import Any

# Loaded on first use, so that `import popcat` does not import torch.
_HOMES = {
    "Guidance": "guidance",
    "InputError": "errors",
    "PopcatError": "errors",
    "Progress": "progress",
    "Settings": "settings",
    "Tracks": "tracks",
    "annotate": "pipeline",
    "apply": "pipeline",
    "open_video": "video",
    "read_run": "runs",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'popcat' has no attribute {name!r}")
    return getattr(import_module(f"popcat.{_HOMES[name]}"), name)
