"""Match what a file of boxes says of its pictures (names, numbers and size) to the video."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar
from urllib.parse import unquote

import numpy as np

from popcat.core.boxes import Array
from popcat.errors import InputError
from popcat.formats.text import listed
from popcat.video import Video
from popcat.video.folder import FolderVideo

Key = TypeVar("Key")

_PICTURE_ENDINGS = "jpe?g|png|bmp|tiff?|webp"
_VIDEO_ENDINGS = "mp4|m4v|mov|avi|mkv|webm|mpe?g|mts|wmv|mxf"
# Folders that divide a dataset, and so say nothing of which video a picture is from.
_SPLITS = re.compile(r"(obj_)?(train|val|valid|validation|test|default)(_data|\d{4})?|images|labels", re.IGNORECASE)
_NAMELESS = ("", "frame", "image", "img")  # What stands before a picture's number when no video's name does.
_UPLOAD_PREFIX = "^[0-9a-f]{8}-"
_SHAPE_SLACK = 0.01  # Resizing rounds the sides, often to even numbers.


def names_a_picture(text: str) -> bool:
    return bool(re.search(rf"\.({_PICTURE_ENDINGS})(\?.*)?$", text, re.IGNORECASE))


def names_a_video(text: str) -> bool:
    return bool(re.search(rf"\.({_VIDEO_ENDINGS})(\?.*)?$", text, re.IGNORECASE))


def counted_from_zero(numbers: Array) -> Array:
    """Frame numbers in a file count from 1, or from 0 if there is a 0."""
    return numbers if 0 in numbers else numbers - 1


@dataclass(frozen=True)
class Pictures:
    """The video that the file `name` is read for. It is opened only if the file's format needs it."""

    name: str
    open_video: Callable[[], Video]

    @cached_property
    def video(self) -> Video:
        return self.open_video()

    def scale_from(self, width: float, height: float) -> Array:
        """The factors from pictures of this size to the video's. A size of 0 stands for an unknown one."""
        if not width or not height:
            return np.ones(2)
        scale = np.divide(self.video.size_wh, (width, height))
        if not abs(scale[0] / scale[1] - 1) <= _SHAPE_SLACK:
            raise InputError(
                f"{self.name} was drawn on pictures of {width:g}x{height:g}, which is not the shape of "
                f"{self.video.path.name} ({'x'.join(map(str, self.video.size_wh))}). Draw on its whole, upright frames."
            )
        return scale

    def own(self, names: Mapping[Key, Iterable[str]]) -> list[Key]:
        """Of the videos in a file, each with the names that it goes by, those that are this video."""
        if len(names) <= 1:
            return list(names)
        known_as = {key: list(aliases) for key, aliases in names.items()}
        path = self.video.path
        # A folder of frames is often called img1 or the like, in a folder named for the video.
        for own_name in (path.name, *([path.parent.name] if path.is_dir() else [])):
            for spelt in (_stem, _plain):
                if keys := [key for key, aliases in known_as.items() if spelt(own_name) in map(spelt, aliases)]:
                    return keys
        others = listed([repr(next(filter(None, aliases), "")) for aliases in known_as.values()])
        raise InputError(f"{self.name} is for several videos ({others}), and none of them is named {path.name}.")

    def only_own(self, names: Mapping[Key, Iterable[str]]) -> Key:
        """As `own`, where there may be just one."""
        if len(keys := self.own(names)) != 1:
            raise InputError(f"{self.name} has {len(keys)} tasks for {self.video.path.name}. Export just the one task.")
        return keys[0]

    def frames_of(self, names: Iterable[str], numbers: Sequence[int] | None = None) -> dict[str, int]:
        """The frame of each named picture that is this video's. `numbers` are their frames, if the file has those."""
        names = list(names)
        uploaded = any(map(_was_uploaded, names))
        stems = {name: _stem(name, uploaded=uploaded) for name in names}
        if not stems:
            return {}
        if self._is_in_folder(stems.values()):
            frames = self._places_in_folder(stems)
        elif numbers is not None:
            as_cvat = [f"frame_{number:06d}" for number in numbers] == [stems[name] for name in names]
            counted = numbers if as_cvat else counted_from_zero(np.array(numbers)).tolist()
            frames = dict(zip(names, counted, strict=True))
        elif len(stems) == 1 and not self._is_numbered(stems[names[0]]):
            frames = {names[0]: 0}
        else:
            frames = self._numbers_in_names(self._own_pictures(stems))
        first_names: dict[int, str] = {}
        for name, frame in frames.items():
            if first_names.setdefault(frame, name) != name:
                raise InputError(f"In {self.name}, {first_names[frame]} and {name} are both frame {frame + 1}.")
        return frames

    def surely_numbered(self, name: str) -> bool:
        """Whether a file that need not be named for a picture plainly is, as `video_12` is and `seed_2` is not."""
        stem = _stem(name)
        prefixes = (*_NAMELESS, _plain(self.video.path.name))
        return stem in self._folder_places or _plain(_prefix(stem)) in prefixes or bool(re.search(r"\D0\d\d+$", stem))

    @cached_property
    def _folder_places(self) -> dict[str, int]:
        files = self.video.files if isinstance(self.video, FolderVideo) else []
        places = {_stem(file.name): index for index, file in enumerate(files)}
        # The name of a stack of pages is not that of one frame.
        return places if len(places) == len(files) else {}

    def _is_in_folder(self, stems: Iterable[str]) -> bool:
        return any(stem in self._folder_places for stem in stems)

    def _places_in_folder(self, stems: dict[str, str]) -> dict[str, int]:
        if len({_folders(name) for name in stems}) > 1 or not set(stems.values()) <= set(self._folder_places):
            stems = self._own_pictures(stems)
        if strangers := [name for name, stem in stems.items() if stem not in self._folder_places]:
            raise InputError(f"{self.name} has boxes for {strangers[0]}, which is not in {self.video.path.name}.")
        return {name: self._folder_places[stem] for name, stem in stems.items()}

    def _is_numbered(self, stem: str) -> bool:
        """Whether a lone picture's name ends in a frame's number, as `shot_12` and `frame12` do and `camera2` not."""
        own_name = _plain(stem) == _plain(self.video.path.name)
        return not own_name and bool(re.search(r"(^|[\W_]|frame|image|img|(?=0\d\d))\d+$", stem))

    def _own_pictures(self, stems: dict[str, str]) -> dict[str, str]:
        """Pictures are from one video if their folder, and their name before its number, are the same."""
        if unnumbered := [name for name, stem in stems.items() if not stem[-1:].isdecimal()]:
            raise InputError(
                f"It is unclear which frame {unnumbered[0]} is for. End its name with the frame's number, "
                "or give the folder of pictures as the video."
            )
        shared = set.intersection(*(set(_folders(name)) for name in stems))
        sources = {
            name: (_prefix(stem), *(folder for folder in _folders(name) if folder not in shared))
            for name, stem in stems.items()
        }
        own = self.own({source: source for source in sources.values()})
        for name, source in sources.items():
            if source not in own and set(source) <= set(_NAMELESS):
                raise InputError(f"{self.name} is for several videos, and it is unclear which of them {name} is from.")
        return {name: stem for name, stem in stems.items() if sources[name] in own}

    def _numbers_in_names(self, stems: dict[str, str]) -> dict[str, int]:
        numbers = np.array([int(re.findall(r"\d+$", stem)[0][-18:]) for stem in stems.values()])
        # CVAT counts from 0. POPCat's exports have the same form for a video that is itself called "frame".
        from_cvat = all(re.fullmatch(r"frame_\d{6}", stem) for stem in stems.values())
        from_cvat = from_cvat and self.video.path.stem != "frame"
        return dict(zip(stems, (numbers if from_cvat else counted_from_zero(numbers)).tolist(), strict=True))


def _parts(name: str) -> list[str]:
    """Of a path or an address. Label Studio's local files are at `?d=path`; any other query is a signature."""
    name = unicodedata.normalize("NFC", unquote(name)).replace("?d=", "")
    return re.split(r"[/\\]", re.sub(r"\?\w+=.*", "", name))


def _folders(name: str) -> tuple[str, ...]:
    return tuple(part for part in _parts(name)[:-1] if part and not _SPLITS.fullmatch(part))


def _was_uploaded(name: str) -> bool:
    """Label Studio puts eight random hexadecimal digits before a name. Eight decimal ones may be a date."""
    return bool(re.match(_UPLOAD_PREFIX, file := _parts(name)[-1])) and ("upload/" in name or not file[:8].isdecimal())


def _stem(name: str, *, uploaded: bool = False) -> str:
    """A file's name in lower case, without its ending or what Label Studio and Roboflow add to it."""
    stem = re.sub(rf"\.({_PICTURE_ENDINGS}|{_VIDEO_ENDINGS}|txt)$", "", _parts(name)[-1].strip().lower())
    if uploaded or _was_uploaded(name):
        stem = re.sub(_UPLOAD_PREFIX, "", stem)
    return re.sub(rf"([_.]({_PICTURE_ENDINGS}))?(\.rf\.[0-9a-f]+)?$", "", stem)


def _prefix(stem: str) -> str:
    """Of `video_mp4-0120` or `video_frame_120`, "video"."""
    return re.sub(rf"([\W_]({_VIDEO_ENDINGS}))?([\W_]+(frame|image|img|f))?[\W_]*\d+$", "", stem)


def _plain(name: str) -> str:
    """Uploading changes the spaces and punctuation in a name."""
    return re.sub(r"[\W_]", "", _stem(name))
