"""What needs torch, and so runs only on the heavy worker."""

from popcat.models import weights
from popcat.models.model import Model, load_model
from popcat.pipeline import Job
from popcat.train.excerpt import Excerpt, LabelledVideo, around
from popcat.train.project import excerpt_maker, score_model, train_on_excerpts
from popcat.train.start import is_built_for

__all__ = [
    "Excerpt",
    "Job",
    "LabelledVideo",
    "Model",
    "around",
    "excerpt_maker",
    "is_built_for",
    "load_model",
    "score_model",
    "train_on_excerpts",
    "weights",
]
