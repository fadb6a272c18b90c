"""The parts of Label Studio's JSON that POPCat reads."""

from typing import Any, NotRequired, TypedDict


class Region(TypedDict):
    """One entry of a result: a track, a polygon, or the answer to another control.

    A per-region answer has the `id` of its track. `origin` stays "prediction" even after a box is moved.
    """

    id: str
    from_name: str
    to_name: str
    type: str
    value: dict[str, Any]
    meta: NotRequired[dict[str, Any]]
    score: NotRequired[float]
    origin: NotRequired[str]


class Annotation(TypedDict):
    """`parent_prediction` is reset when that prediction is deleted. `lead_time` is the seconds spent in the editor."""

    id: int
    task: int
    result: list[Region]
    created_at: str
    updated_at: str
    was_cancelled: NotRequired[bool]
    parent_prediction: NotRequired[int | None]
    parent_annotation: NotRequired[int | None]
    import_id: NotRequired[int | None]
    lead_time: NotRequired[float | None]


class Prediction(TypedDict):
    id: int
    model_version: str
    result: list[Region]
    score: NotRequired[float]


class Task(TypedDict):
    """Only the fields that were asked for are there."""

    id: int
    data: dict[str, Any]
    updated_at: NotRequired[str]
    total_annotations: NotRequired[int]
    total_predictions: NotRequired[int]
    annotations: NotRequired[list[Annotation]]
    predictions: NotRequired[list[Prediction]]
