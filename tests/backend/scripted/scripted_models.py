"""Stand-ins for the networks, which know the conveyor clip's parts by their colours. The rest of a job stays real."""

import json
import os
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
from popcat_backend.jobs import run

from popcat.core import boxes
from popcat.core.tracks import Tracks
from popcat.detect import choose
from popcat.detect.yolo import YoloDetector, torch_engine
from popcat.models import yolo
from popcat.progress import Progress
from popcat.refine.choose import choose_segmenter
from popcat.synthetic.conveyor import KINDS, RAIL
from popcat.train.loop import trained_copy
from popcat.train.self_training import self_train
from popcat.train.stage import train

STEP_SECONDS = 0.005
SCORE = 0.9


def install():
    swap(yolo.new_network, lambda class_names, *_, **__: network(class_names))
    swap(yolo.network_from, lambda _source, class_names, *_, **__: network(class_names))
    swap(yolo.for_classes, lambda _network, class_names, *_, **__: network(class_names))
    swap(yolo.save, lambda saved, path, *_: path.write_text(json.dumps(list(saved.names.values()))))
    swap(yolo.load, lambda path: network(json.loads(Path(path).read_text())))
    swap(yolo.has_masks, lambda _network: True)
    swap(yolo.is_own, lambda _network: False)
    swap(torch_engine, lambda *_, **__: None)
    swap(choose_segmenter, lambda settings, *_: None if settings.segmenter == "none" else BrightnessSegmenter())
    swap(YoloDetector, ColourDetector)
    swap(train, scripted_train)
    swap(self_train, scripted_self_train)
    swap(trained_copy, scripted_copy)
    choose.WORTH_QUANTISING = float("inf")
    run.MODEL_MODULES = ("popcat.pipeline",)
    Progress.stage = holdable(Progress.stage)


def swap(real, scripted):
    """Replace an object under every name that it has been imported as."""
    for module in [module for name, module in sys.modules.items() if name.startswith("popcat")]:
        vars(module).update({name: scripted for name, value in vars(module).items() if value is real})


def network(class_names):
    return SimpleNamespace(names=dict(enumerate(class_names)))


def scripted_train(start, _refiner, _guidance, _propagation, settings, progress):
    with progress.stage("train") as advance:
        pass_steps(settings, advance)
    return SimpleNamespace(model=start.model, look_alikes=None)


def scripted_self_train(trained, _refiner, _guidance, _propagation, settings, progress):
    if settings.self_training:
        with progress.stage("self-train") as advance:
            pass_steps(settings, advance)
    return trained.model


def scripted_copy(network, _examples, _share, settings, _random, advance):
    pass_steps(settings, advance)
    return network


def pass_steps(settings, advance):
    for step in range(settings.steps):
        time.sleep(STEP_SECONDS)
        advance(step / settings.steps)


def holdable(stage):
    """A job stays at the start of a stage, reporting progress, for as long as `Stack.holding` asks."""

    @contextmanager
    def held(progress, name, *arguments, **options):
        with stage(progress, name, *arguments, **options) as advance:
            while Path(os.environ["HELD_STAGES"], name).exists():
                advance(0)
                time.sleep(0.02)
            yield advance

    return held


class BrightnessSegmenter:
    weights = "scripted"

    def segment(self, tiles, xyxy):
        for tile, (left, top, right, bottom) in zip(tiles, (xyxy / 4).round().astype(int).clip(0), strict=True):
            bright = cv2.resize(tile, None, fx=0.25, fy=0.25).max(axis=2) > 90
            logits = np.full(bright.shape, -5, np.float32)
            logits[top:bottom, left:right][bright[top:bottom, left:right]] = 5
            yield [logits], [SCORE]


class ColourDetector:
    """A kind that the model has no class for takes its first class that is no kind, or else is not found."""

    def __init__(self, model, *_, polygons=True, **__):
        self.class_names, self.speed, self.polygons = model.class_names, model.facts.speed, polygons
        other = next((name for name in self.class_names if name not in KINDS), None)
        self.names = {kind: kind if kind in self.class_names else other for kind in KINDS}

    def scale_for(self, _size_wh):
        return 1.0

    def detect(self, pictures):
        return [self._detect(picture) for picture in pictures]

    def _detect(self, picture):
        parts = [
            (self.class_names.index(self.names[kind]), outline)
            for kind, mask in masks_by_kind(picture).items()
            if self.names[kind]
            for outline in separate_outlines(mask)
        ]
        return Tracks.of(
            np.reshape([boxes.around(outline) for _, outline in parts], (-1, 4)),
            scores=SCORE,
            classes=[index for index, _ in parts],
            polygons=[outline for _, outline in parts] if self.polygons else None,
            class_names=self.class_names,
        )


def masks_by_kind(picture):
    blue, _, red = np.moveaxis(picture.astype(int), 2, 0)
    on_belt, rail = np.zeros(blue.shape, bool), round(RAIL * len(picture)) + 1
    on_belt[rail:-rail] = True
    gear, bracket = red - blue > 35, blue - red > 35
    nut = (np.minimum(blue, red) > 95) & ~gear & ~bracket
    return {"nut": nut & on_belt, "gear": gear & on_belt, "bracket": bracket & on_belt}


def separate_outlines(mask):
    """Parts that touch are split where the blob is narrow."""
    for blob in outer_contours(mask):
        filled = cv2.drawContours(np.zeros(mask.shape, np.uint8), [blob], 0, 1, cv2.FILLED)
        depth = cv2.distanceTransform(np.pad(filled, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
        if depth.max() < 3:
            continue
        outside_cores = (depth < 0.55 * depth.max()).astype(np.uint8)
        _, nearest_core = cv2.distanceTransformWithLabels(outside_cores, cv2.DIST_L2, 3)
        for core in np.unique(nearest_core[filled > 0]):
            outline = max(outer_contours((nearest_core == core) & (filled > 0)), key=cv2.contourArea)
            if cv2.contourArea(outline) > 20:
                yield outline[:, 0].astype(np.float32) + 0.5


def outer_contours(mask):
    return cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
