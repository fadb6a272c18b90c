"""Label every frame of a video from boxes on one. docs/cli.md describes these names."""

import os
from importlib import import_module
from typing import Any

# Read by torch when it starts: huge pages spare SAM's large tensors most of their page faults.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
# A waiting thread spins for less long, or a job crawls whenever anything else wants a core.
os.environ.setdefault("GOMP_SPINCOUNT", "20000")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

# Loaded on first use, so that `import popcat` does not import torch.
_HOMES = {
    "Guidance": "corrections.guidance",
    "InputError": "errors",
    "PopcatError": "errors",
    "Progress": "progress",
    "Settings": "settings",
    "Tracks": "core.tracks",
    "annotate": "api.annotate",
    "apply": "api.apply",
    "apply_many": "api.batch",
    "count": "counting.count",
    "evaluate": "evaluation.scores",
    "export": "runs.export",
    "open_video": "video",
    "prepare_actions": "actions.prepare",
    "preview": "runs.preview",
    "read_run": "runs.folder",
    "read_seeds": "formats.seeds",
    "track": "api.apply",
    "train_model": "train.project",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'popcat' has no attribute {name!r}")
    return getattr(import_module(f"popcat.{_HOMES[name]}"), name)
