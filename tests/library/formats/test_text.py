import json

import numpy as np
import pytest

from popcat.formats.text import listed, read_text


@pytest.mark.parametrize("seed", range(30))
def test_unicode_is_never_taken_for_a_code_page(tmp_path, seed):
    random = np.random.default_rng(seed)
    scripts = [(0x4E00, 0x9FA5), (0xC0, 0xFF), (0x410, 0x44F), (0x1F400, 0x1F43F)]
    words = ["".join(map(chr, random.integers(*scripts[random.integers(4)], random.integers(1, 5)))) for _ in range(3)]
    text = json.dumps({"names": words, "boxes": [{"label": "käuft ein"}] * random.integers(40)}, ensure_ascii=False)
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        (tmp_path / "file").write_text(text, encoding=encoding)
        assert read_text(tmp_path / "file") == text


@pytest.mark.parametrize(
    ("items", "text"),
    [("", ""), ("a", "a"), ("abc", "a, b and c"), ("abcdefghij", "a, b, c, d, e, f, g, h and 2 more")],
)
def test_listed(items, text):
    assert listed(list(items)) == text
