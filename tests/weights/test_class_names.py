"""facebookresearch/SlowFast#95: class names travel with the weights."""

import csv

import numpy as np
import pytest

from praviC_jax.errors import InputError
from praviC_jax.pretrained import import_model
from weights_import.class_lists import default_names, parse_names

NAMES = ["wave", "3 point shot", "jump, then turn", "café"]


@pytest.mark.parametrize(
    "text",
    [
        "wave\n3 point shot\njump, then turn\ncafé",
        "\r\n wave \r\n3 point shot\r\n\r\njump, then turn\r\ncafé\r\n\r\n",
        'Class name\n"wave"\n"3 point shot"\n"jump, then turn"\n"café"\n',
        'wave;;\n3 point shot;;\n"jump, then turn";;\n;;\ncafé;;\n',
        "1 wave\n2 3 point shot\n3 jump, then turn\n4 café\n",
        'id,name\n3,café\n0,wave\n1,3 point shot\n2,"jump, then turn"\n',
        'id,label,clips\n0.0,wave,5\n1.0,3 point shot,\n2.0,"jump, then turn",7\n3.0,café,2\n',
        "Our classes\nname;id\nwave;1\n3 point shot;2\njump, then turn;3\ncafé;4\n",
        "0\twave\n1\t3 point shot\n2\tjump, then turn\n3\tcafé\n",
        '["wave", "3 point shot", "jump, then turn", "caf\\u00e9"]',
        '{"café": 3, "wave": 0, "\\"3 point shot\\"": 1, "jump, then turn": 2}',
        '{"0": "wave", "1": "3 point shot", "2": "jump, then turn", "3": "café"}',
    ],
)
def test_lists_as_people_save_them(text):
    assert parse_names(text) == NAMES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n\n", "no names"),
        ("a\nb\na\n", "'a' more than once"),
        ("0,a\n2,b\n", "count up"),
        ("0,a\n1,b\n1,c\n", "count up"),
        ("0,a\n1,b\nTotal\n2,c\n", "Total"),
        ("0,a,10\n1,b,20\n", "other rows and columns"),
        ("a\x00\nb\x00", "control characters"),
        ('["a", "b",]', "not valid JSON"),
        ('{"a": [1]}', "As JSON"),
    ],
)
def test_unclear_lists_are_refused(text, message):
    with pytest.raises(ValueError, match=message):
        parse_names(text)


def test_a_file_from_a_spreadsheet(state, saved, tmp_path):
    names = [f"café {index}" for index in range(11)]
    (tmp_path / "names.csv").write_text("\r\n".join(names).replace("é ", "e\u0301\xa0"), encoding="utf-8-sig")
    assert import_model(saved(state), size=64, classes=tmp_path / "names.csv").classes == tuple(names)
    with pytest.raises(InputError, match="11 classes, but 2 names"):
        import_model(saved(state), size=64, classes=["a", "b"])


def test_published_names_are_attached_only_when_the_count_matches(state, saved):
    assert import_model(saved(state), preset="jester").classes == tuple(map(str, range(11)))
    state["classifier.1.weight"], state["classifier.1.bias"] = np.zeros((27, 512, 1, 1, 1)), np.zeros(27)
    assert import_model(saved(state)).classes[-1] == "Zooming Out With Two Fingers"


def test_kinetics_names_are_in_torchvisions_order():
    models = pytest.importorskip("torchvision.models.video")
    assert default_names("kinetics400", 400) == models.R3D_18_Weights.KINETICS400_V1.meta["categories"]


def test_names_are_those_of_the_annotations(real_data):
    with (real_data / "annotations/kinetics/kinetics-400_val.csv").open() as file:
        assert default_names("kinetics400", 400) == sorted({row["label"] for row in csv.DictReader(file)})
    jester = (real_data / "annotations/jester/jester-v1-labels.csv").read_text()
    assert default_names("jester", 27) == sorted(parse_names(jester))
