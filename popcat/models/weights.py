"""Pretrained weights from the Hugging Face hub. Once they are cached, nothing here uses the network."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

from popcat.errors import WeightsError

TRUNK = "timm/resnet18.tv_in1k"
DINO = "facebook/dinov2-small"
SAM2 = "facebook/sam2.1-hiera-tiny"
SAM = "facebook/sam-vit-base"
PIPS = ("aharley/pips", "model-000200000.pth")
TENSORS = "model.safetensors"
PROBE_SECONDS = 5  # A firewall may drop the request, and a person is waiting.
ASK_AGAIN_SECONDS = 24 * 3600


def own_folder() -> Path:
    """For what POPCat keeps beside the hub's cache. All of it can be made again."""
    return Path(constants.HF_HOME) / "popcat"


def cached(repository: str, name: str = TENSORS) -> Path | None:
    path = try_to_load_from_cache(repository, name)
    return Path(path) if isinstance(path, str) else None


def fetch(repository: str, name: str = TENSORS) -> Path:
    if path := cached(repository, name):
        return path
    try:
        return Path(hf_hub_download(repository, name))
    except Exception as error:  # The hub client raises its own errors, its HTTP library's and the system's.
        raise WeightsError(
            f"The weights {repository} could not be downloaded ({type(error).__name__}). "
            "Check the connection to huggingface.co, or point HF_HOME at a cache that holds them."
        ) from error


def fetch_optional(repository: str, name: str, *, insist: bool = False) -> Path:
    """For weights that a job can do without: wait only briefly, and after a failure do not ask again for a day."""
    if insist or cached(repository, name):
        return fetch(repository, name)
    failure = own_folder() / f"{name}.unavailable"
    if failure.exists() and time.time() - failure.stat().st_mtime < ASK_AGAIN_SECONDS:
        raise WeightsError(f"The weights {repository} could not be downloaded at the last try.")
    try:
        get_hf_file_metadata(hf_hub_url(repository, name), timeout=PROBE_SECONDS)
        return fetch(repository, name)
    except Exception as error:
        with suppress(OSError):
            failure.parent.mkdir(parents=True, exist_ok=True)
            failure.touch()
        raise WeightsError(f"The weights {repository} could not be downloaded.") from error


def load_transformer(loader: Any, repository: str, **options: Any) -> Any:
    """A `transformers` model, through a class that has `from_pretrained`."""
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    fetch(repository)
    return loader.from_pretrained(fetch(repository, "config.json").parent, local_files_only=True, **options).eval()
