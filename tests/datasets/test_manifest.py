import pytest

from praviC_jax.datasets.clips import Clip
from praviC_jax.datasets.manifest import read_manifest
from praviC_jax.errors import InputError

CLEAN = "path,label,start,end,split,group\nclips/é 1.mp4,café,0.5,1.25,validation,007\nb.mp4,NA,,,train,\n"


def read(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_manifest(tmp_path / "a.csv")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace("0.5", "0,5").replace("1.25", "1,250"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("path,label", '"Path","LABEL"').replace("validation", "Val"),
        "Recordings of May,,\n\n" + CLEAN.replace("\n", ",,\n,,,,\n\n"),
        CLEAN.replace("clips/", ".\\clips\\"),
        CLEAN.replace("café", "cafe\u0301\u00a0"),
        CLEAN.replace("1.25", "0:00:01.25"),
        CLEAN.replace("train,\n", "train"),
        CLEAN.replace("group", "group,notes").replace("007", '007,"blurred,\nretake"'),
        CLEAN + CLEAN.splitlines()[0],
    ],
)
def test_a_manifest_gives_the_same_clips_however_it_was_saved(tmp_path, text):
    assert read(tmp_path, text) == [
        Clip(str(tmp_path / "clips" / "é 1.mp4"), "café", 0.5, 1.25, "validation", "007"),
        Clip(str(tmp_path / "b.mp4"), "NA", split="train"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: no header"),
        ("a.mp4,up\n", "line 1: no header"),
        ("path,label\n", "no clips"),
        (CLEAN.encode("cp1252"), "line 2: this is not UTF-8"),
        (CLEAN.encode("utf-16"), "line 1: this is not UTF-8"),
        (CLEAN.replace("start", "Start (s)"), r"line 1: the column 'start \(s\)' would be ignored"),
        (CLEAN.replace("group", "groups"), "line 1: the column 'groups' would be ignored"),
        (CLEAN.replace("group", "label"), "line 1: two columns"),
        (CLEAN.replace("NA", ""), "line 3: the label is empty"),
        (CLEAN.replace("b.mp4", ""), "line 3: the path is empty"),
        (CLEAN.replace("b.mp4", "rtsp://camera.invalid/a"), "line 3: the path is a network address"),
        (CLEAN.replace("train", "trian"), "line 3: the split is 'trian'"),
        (CLEAN.replace("0.5", "2"), "line 2: the end .* is not after"),
        (CLEAN.replace("0.5", "nan"), "line 2: the start is 'nan'"),
        (CLEAN.replace("0.5", "-1"), "line 2: the start is '-1'"),
        (CLEAN.replace("1.25", "1:30"), "line 2: the end is '1:30'"),
        (CLEAN.replace("1.25", '"1,250"'), "line 2: the end '1,250' is ambiguous"),
        (CLEAN.replace("1.25", "1,25"), "line 2: the row has more cells"),
        (CLEAN.replace("café", '"café'), "line 2: .*quotes"),
    ],
)
def test_errors_name_the_line_and_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)
