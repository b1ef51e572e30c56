"""What making a model causal costs: how often it gives its offline self's answer. It needs no labels."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from praviC_jax.errors import require
from praviC_jax.evaluation.figures import frame_axis, new_figure, share_axis
from praviC_jax.evaluation.predictions import Predictions
from praviC_jax.evaluation.tables import markdown

_TABLE_ROWS = 16


def measure_agreement(streaming: Predictions, reference: Predictions) -> dict[str, Any]:
    """Compares the streaming top-1 after each prediction with the reference's on the whole clip.

    A clip that has ended keeps its last answer, so every figure is over the same clips.
    """
    require(streaming.clips == reference.clips, "The two models could not read the same clips. Remove the bad ones.")
    target, frames = reference.last_answer, int(streaming.lengths.max())
    by_frames = [
        {"frames_seen": frame + 1, "agreement": float((streaming.answer_at(frame) == target).mean())}
        for frame in range(0, frames, streaming.stride or frames)
    ]
    return {
        "agreement": by_frames[-1]["agreement"],
        "commonest_answer_share": float(np.unique_counts(target).counts.max() / len(target)),
        "clips": len(streaming),
        "frames": frames,
        "fps": streaming.fps,
        "views": 1,
        "by_frames_seen": by_frames,
        "unreadable_count": len(streaming.unreadable),
        "unreadable": list(streaming.unreadable),
    }


def describe(report: dict[str, Any]) -> str:
    """Returns the summary for a terminal."""
    points = report["by_frames_seen"]
    picked = np.unique(np.linspace(0, len(points) - 1, _TABLE_ROWS).round().astype(int))
    rows = [(str(points[i]["frames_seen"]), f"{points[i]['agreement']:.1%}") for i in picked]
    return (
        f"Top-1 agreement of the {report['temporal']} model with the {report['reference_temporal']} one, on "
        f"{report['clips']} clips (split: {report['split']}; {report['unreadable_count']} unreadable), 1 view of up to "
        f"{report['frames']} frames at {report['fps']:g} fps:\n{markdown([('Frames seen', 'Agreement'), *rows])}\n"
        f"Always giving the commonest answer would agree on {report['commonest_answer_share']:.1%}."
    )


def agreement_figure(report: dict[str, Any]) -> Figure:
    figure, (axes,) = new_figure()
    frames, shares = ([point[key] for point in report["by_frames_seen"]] for key in ("frames_seen", "agreement"))
    axes.plot(frames, shares, marker=".", drawstyle="steps-post", label=f"The {report['temporal']} model")
    axes.axhline(report["commonest_answer_share"], color="grey", linestyle=":", label="Always the commonest answer")
    axes.set(title=f"{report['clips']} clips at {report['fps']:g} fps", ylim=(-0.02, 1.02))
    frame_axis(axes.xaxis, "Frames seen")
    share_axis(axes.yaxis, f"Top-1 agreement with the {report['reference_temporal']} model")
    axes.legend()
    return figure
