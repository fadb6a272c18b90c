"""The lists that give names to the numbered classes of YOLO and MOT text."""

from pathlib import Path

import yaml

from popcat.errors import InputError
from popcat.formats.text import expecting, read_text

FILE_NAMES = ("classes.txt", "obj.names", "data.yaml", "data.yml", "dataset.yaml", "classes.names")
FOLDERS_ABOVE = 2  # As from labels/train to a dataset's own folder.


def names_near(folder: Path) -> list[str]:
    """From the nearest list, in `folder` or just above it. Empty if there is none."""
    folder = folder.absolute()
    files = (place / name for place in [folder, *folder.parents][: FOLDERS_ABOVE + 1] for name in FILE_NAMES)
    return next((read_names(file) for file in files if file.is_file()), [])


def read_names(path: Path) -> list[str]:
    """A name a line, or the `names` of Ultralytics' YAML."""
    text = read_text(path)
    if path.suffix.lower() not in (".yaml", ".yml"):
        # As Darknet and Ultralytics read such a list, a blank line is no class.
        return [line.strip() for line in text.split("\n") if line.strip()]
    try:
        # This loader leaves every value as text, so that a class called "no" or "007" stays that.
        document = yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{path.name} is not valid YAML: {' '.join(str(error).split())}.") from error
    with expecting(path.name, "a list of class names"):
        names = document["names"]
        if isinstance(names, dict):
            by_number = {int(number): name for number, name in names.items()}
            names = [by_number[number] for number in range(len(names))]
        if not isinstance(names, list):
            raise ValueError("`names` must be a list, or a name for each number")
        return [name.strip() for name in names]
