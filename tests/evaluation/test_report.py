import csv
import json
import re

import numpy as np
import pytest

from praviC_jax.evaluation.metrics import summarise
from praviC_jax.evaluation.ranking import rank
from praviC_jax.evaluation.report import FILES, describe, write_report
from praviC_jax.evaluation.sweep import Run, Setting, pareto_optimal, summary_table


def report_of(predictions):
    return {"split": "test"} | summarise(predictions, 0.5)


def test_names_stay_text_in_every_file(from_logits, tmp_path):
    classes = ("=1+1", "<script>alert(1)</script>", r"$\oops$", '走る;"a",b')
    predictions = from_logits(10 * np.eye(4)[[0, 1, 2, 0], None] - 5, range(4), classes=classes)
    write_report(report_of(predictions), predictions, tmp_path)
    assert sorted(file.name for file in tmp_path.iterdir()) == sorted(FILES)
    with (tmp_path / "predictions.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [row["label"] for row in rows] == ["'=1+1", *classes[1:]]
    assert [row["correct"] for row in rows] == ["1", "1", "1", "0"]
    assert '"=' not in (tmp_path / "confusion.csv").read_text(encoding="utf-8")
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script" not in html and "&lt;script&gt;" in html and "走る" in html
    assert set(re.findall(r'(?:src|href)="(.{5})', html)) == {"data:"}
    assert json.loads((tmp_path / "report.json").read_bytes())["accuracy"] == 0.75


def test_400_classes_get_a_picture_and_a_list_of_mistakes(from_logits, tmp_path):
    predictions = from_logits(10 * np.eye(400)[[7, *range(1, 400)], None] - 5, range(400))
    write_report(report_of(predictions), predictions, tmp_path)
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<td>class 0</td><td>class 7</td><td>1</td>" in html
    assert html.count("<img") == 3 and len(html) < 1e6


def test_an_accuracy_stands_with_its_rate_views_and_metric(from_logits):
    """pytorch/vision#6241"""
    text = describe(report_of(from_logits(np.eye(2)[:, None], [0, 1])))
    assert "1 view" in text and "10 fps" in text and "threshold 0.5" in text and "2 clips" in text
    assert re.findall(r"(\S+) accuracy", text) == ["Top-1", "Top-1", "Top-5", "Top-1"]


def test_a_sweep_table_gives_means_and_ranges():
    runs = [Run(Setting("softmax", 0.5), seed, {"accuracy": value}, []) for seed, value in enumerate((0.9, 0.8))]
    assert summary_table(runs)[1] == ["softmax", "0.5", "85.0% (80.0% to 90.0%)"]


def test_the_pareto_front_keeps_ties_and_drops_the_beaten():
    costs = np.array([[0, 3], [1, 1], [1, 1], [1, 2], [2, 1], [3, 0]])
    assert pareto_optimal(costs).tolist() == [True, True, True, False, False, True]


def test_ranks_separate_only_what_differs():
    ranking = rank(np.array([[0, 1, 5], [1, 0, 5]] * 5))
    assert ranking.mean_ranks.tolist() == [1.5, 1.5, 3]
    assert (ranking.p_values[0] < 0.05).tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("costs", "verdict"),
    [
        ([[0, 1, 2]] * 2, "Too few runs"),
        ([[0, 1]] * 9, "Too few runs"),
        ([[1, 1, 1]] * 5, "tie"),
        ([[0, 1, 2], [1, 2, 0], [2, 0, 1]], "no difference"),
    ],
)
def test_ranks_claim_nothing_without_evidence(costs, verdict):
    ranking = rank(np.array(costs))
    assert verdict in ranking.verdict and (ranking.p_values == 1).all()
