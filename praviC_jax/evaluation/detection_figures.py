"""A detector's plots: scores against time, mcAP through an action, and where E2E-LOAD looks."""

from collections.abc import Sequence

import jax
import numpy as np
from matplotlib.figure import Figure

from praviC_jax.evaluation.figures import new_figure, share_axis
from praviC_jax.evaluation.frame_scores import ScoredVideo
from praviC_jax.model import Model
from praviC_jax.networks.e2e_load import E2ELoad
from praviC_jax.video.read import iterate_frames

_CLASSES_SHOWN = 6
_CHUNKS_SHOWN = 8


def tenths_figure(values: Sequence[float]) -> Figure:
    figure, (axes,) = new_figure(size=(7, 3.2))
    axes.plot((np.arange(len(values)) + 0.5) / len(values), values, "o-")
    axes.set_xlim(0, 1)
    share_axis(axes.xaxis, "Part of the action that has passed")
    share_axis(axes.yaxis, "mcAP")
    return figure


def timeline_figure(scored: ScoredVideo, classes: Sequence[str], fps: float) -> Figure:
    """One panel for each of the video's longest actions, in order of appearance."""
    lengths = scored.targets[:, 1:].sum(0)
    longest = [int(i) + 1 for i in np.argsort(-lengths, kind="stable")[:_CLASSES_SHOWN] if lengths[i]]
    figure, panels = new_figure(len(longest), size=(11, 0.7 + 0.8 / len(longest)), sharex=True)
    times = scored.frames / fps
    for axes, number in zip(panels, sorted(longest, key=lambda i: scored.targets[:, i].argmax()), strict=True):
        axes.fill_between(times, scored.targets[:, number], step="post", color="C0", alpha=0.3, linewidth=0)
        axes.step(times, scored.scores[:, number], "C1", where="post")
        axes.set(ylim=(0, 1.05), yticks=(0, 1), xmargin=0)
        # The plot's font has few scripts; the page's table gives each class's number.
        name = classes[number] if classes[number].isascii() and len(classes[number]) < 25 else f"Class {number}"
        axes.set_ylabel(name, rotation=0, ha="right", va="center", parse_math=False)
    panels[-1].set_xlabel("Seconds")
    return figure


def attention_figure(model: Model, scored: ScoredVideo) -> Figure | None:
    """The window that ends in the middle of the video's longest action, streamed from one window before it."""
    network = model.network
    if not (isinstance(network, E2ELoad) and network.efficient):
        return None
    shown = np.flatnonzero(scored.targets[:, 1 + scored.targets[:, 1:].sum(0).argmax()])
    length, span, clip = network.chunk_length, network.short_chunks, scored.video.clip
    end = (scored.frames[shown[len(shown) // 2]] + 1) // length
    if not end:
        return None
    times = (chunk * length / model.fps for chunk in (max(end - 2 * span, 0), end))
    video = np.stack(list(iterate_frames(clip.source(), model.preprocessing, *times, source_fps=clip.fps)))
    blocks = jax.device_get(_last_maps(model, video))
    # The blocks with the finest grid, averaged with their heads.
    finest = [block.mean(0) for block in blocks if block.shape[-1] == blocks[0].shape[-1]]
    weights = np.stack(finest).mean(0, dtype=np.float32)[::-1]

    oldest = min(span, len(video) // length) - 1
    ages = np.unique(np.linspace(0, oldest, _CHUNKS_SHOWN).round().astype(int))[::-1]
    figure, panels = new_figure(2, len(ages), size=(1.4, 1.6))
    for age, plain, lit in zip(ages, panels[: len(ages)], panels[len(ages) :], strict=True):
        for axes in (plain, lit):
            axes.imshow(video[len(video) // length * length - 1 - age * length], extent=(0, 1, 0, 1))
            axes.set_axis_off()
        lit.imshow(weights[age], "inferno", vmin=0, vmax=weights[ages].max(), alpha=0.7, extent=(0, 1, 0, 1))
        plain.set_title(f"{(end - age) * length / model.fps - 1 / model.fps:.2f} s", size="medium")
        lit.set_title(f"{weights[age].sum() / weights.sum():.0%}", size="medium")
    return figure


@jax.jit
def _last_maps(model: Model, video: jax.Array) -> list[jax.Array]:
    assert isinstance(model.network, E2ELoad)
    return [maps[-1, 0] for maps in model.network.attention_maps(model.variables, model.normalise(video[:, None]))]
