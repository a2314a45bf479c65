"""The charts of a detection run."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from faultbench.alarms.result import AlarmResult
from faultbench.data.dataset import Dataset
from faultbench.features.chain import Chain, step_in
from faultbench.features.cleaning import without_outliers
from faultbench.features.denoising import Denoiser, Denoising, WholeRecordDenoiser
from faultbench.features.step import Stream
from faultbench.kinds.detection.grid import fit_denoiser, steps_for, usable_level
from faultbench.kinds.detection.results import Results
from faultbench.report import plots, style
from faultbench.report.document import Chart

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PANELS, _BARS = 3, 12


def boundary(results: Results) -> Chart:
    pipeline, data = results.full.model.pipeline, results.corrected
    scaled = pipeline.scaler.transform(without_outliers(data.values, data.is_fault))
    rows = pipeline.steps.transform(scaled, Stream(data.sequences))
    # Of several variables, show the two in which faults lie furthest from normal rows.
    is_text = data.is_text[pipeline.selected]
    furthest = np.argsort(-np.abs(rows[data.is_fault]).mean(axis=0), kind="stable")
    shown = np.sort(furthest[~is_text[furthest]][:2])
    others = np.median(rows[~data.is_fault], axis=0)
    for text in np.flatnonzero(is_text):
        codes, counts = np.unique(rows[data.is_fault, text], return_counts=True)
        others[text] = codes[counts.argmax()]
    columns = pipeline.selected[shown]
    labels = [style.shortened(name) for name in results.names(columns)]

    def in_units(scaled: np.ndarray, axis: int) -> np.ndarray:
        scale = pipeline.scaler.scale[columns[axis]]
        return pipeline.scaler.mean[columns[axis]] + scaled * (scale if np.isfinite(scale) else 1)

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        lines = [_covering(rows[:, column], 400 if len(shown) == 1 else 70) for column in shown]
        probes = np.tile(others, (len(lines[0]) ** len(shown), 1))
        probes[:, shown] = np.column_stack([mesh.ravel() for mesh in np.meshgrid(*lines)])
        excess = pipeline.scorer.score(probes) - pipeline.limit
        if len(shown) == 1:
            x, y = np.arange(1, len(data) + 1), in_units(rows[:, 0], 0)
            across, up, excess = np.array([0, len(data) + 1]), in_units(lines[0], 0), np.repeat(excess, 2)
            axes.set(xlabel="row", ylabel=labels[0])
        else:
            x, y = in_units(rows[:, shown[0]], 0), in_units(rows[:, shown[1]], 1)
            across, up = in_units(lines[0], 0), in_units(lines[1], 1)
            axes.set(xlabel=labels[0], ylabel=labels[1])
        excess = excess.reshape(len(up), len(across))
        if excess.max() > 0:
            axes.contourf(across, up, excess, [0, excess.max()], colors=[style.FAULT], alpha=0.12)
        if excess.min() < 0 < excess.max():
            axes.contour(across, up, excess, [0], colors=[style.INK], linewidths=1, linestyles="--")
        plots.dots(axes, x[~data.is_fault], y[~data.is_fault], style.NORMAL, "normal")
        plots.dots(axes, x[data.is_fault], y[data.is_fault], style.FAULT, "fault", "D")
        plots.legend(figure, axes)

    shown_rows = "denoised training rows" if step_in(pipeline.steps, Denoising) else "training rows"
    if terms := results.full.model.corrections.terms(results.data, columns.tolist()):
        shown_rows += f", with {terms}"
    caption = f"The {shown_rows}. The shaded region alarms."
    if len(pipeline.selected) > len(shown):
        text_at = ", and text at the level with most faults" if is_text.any() else ""
        caption += f" It is drawn with the other chosen variables at their normal medians{text_at},"
        caption += " so a row outside it may still alarm."
    return Chart("boundary", "The chosen variables and the boundary", draw, caption, 3.6, png=False)


def curves(results: Results) -> Chart:
    found, held_out, is_fault = results.curves, results.held_out, results.data.is_fault
    assert found and held_out and held_out.misses
    recall, alarms, step = 1 - held_out.misses.value, results.alarms, len(found.recall) // 1000 + 1

    def draw(figure: "Figure") -> None:
        roc, precision = figure.subplots(1, 2)
        across, up = (np.r_[0, rates[::step], 1] for rates in (found.false_alarm_rate, found.recall))
        roc.plot(across, up, color=style.NORMAL, label="at every limit")
        roc.plot([0, 1], [0, 1], "--", color=style.MUTED, linewidth=1, label="chance")
        roc.plot(held_out.false_alarms.value, recall, "D", color=style.FAULT, label="at this limit")
        roc.set(xlabel="false-alarm rate", ylabel="faults caught")
        precision.step(
            np.r_[0, found.recall[::step]],
            np.r_[found.precision[0], found.precision[::step]],
            color=style.NORMAL,
        )
        precision.axhline(is_fault.mean(), linestyle="--", color=style.MUTED, linewidth=1)
        if alarms.any():
            precision.plot(recall, is_fault[alarms].mean(), "D", color=style.FAULT)
        precision.set(
            xlabel="faults caught (recall)",
            ylabel="real alarms (precision)",
            xlim=roc.get_xlim(),
            ylim=roc.get_ylim(),
        )
        plots.legend(figure, roc)

    caption = (
        f"On held-out rows. The area under the ROC curve is {found.roc_auc:.3f}, and the average precision "
        f"{found.average_precision:.3f}. The weights a1 and a2 move the limit along these curves."
    )
    return Chart("curves", "ROC and precision-recall curves", draw, caption, png=False)


def pareto(results: Results) -> list[Chart]:
    """Of the fault labels, when there are several."""
    data = results.data
    counts = pd.Series([] if data.labels is None else data.labels[data.is_fault]).value_counts()
    if len(counts) < 2:
        return []
    names, shares = [style.shortened(name, 24) for name in counts.index], (counts / counts.sum()).tolist()
    if len(shares) > _BARS:
        names[_BARS - 1 :], shares[_BARS - 1 :] = (
            [f"{len(names) - _BARS + 1} others"],
            [sum(shares[_BARS - 1 :])],
        )

    def draw(figure: "Figure") -> None:
        axes, places = figure.subplots(), np.arange(len(shares))
        axes.bar(places, shares, color=style.FAULT, label="each label")
        axes.plot(places, np.cumsum(shares), "o-", color=style.NORMAL, label="cumulative")
        axes.set_xticks(places, names, rotation=30 if sum(map(len, names)) > 60 else 0)
        axes.set(ylabel="share of faults", ylim=(0, 1.05))
        plots.legend(figure, axes)

    return [
        Chart("pareto", "Pareto chart of the faults", draw, f"Of all {counts.sum():,} faults.", png=False)
    ]


def control_chart(data: Dataset, verdicts: AlarmResult) -> Chart:
    last = slice(max(len(data) - plots.MAX_POINTS, 0), None)
    marks = {"alarm": (verdicts.alarm & ~verdicts.novel)[last], "guard only": verdicts.novel[last]}
    draw = partial(
        plots.control_chart,
        rows=np.arange(1.0, len(data) + 1)[last],
        score=verdicts.score[last],
        limit=verdicts.limit,
        marks=marks,
        faults=data.is_fault[last],
    )
    which = f"The last {plots.MAX_POINTS:,}" if last.start else "The"
    caption = (
        f"{which} training rows, as the saved model scores them. It learnt from these, so new rows do worse."
    )
    return Chart("control_chart", "Control chart", draw, caption, png=False)


def trade_off(table: pd.DataFrame, is_counted: bool) -> Chart:
    """The search's own loss shares the axis only if it is a counted error, or if there is no other."""

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        sizes = table["size"]
        if is_counted or table["held_out_error"].isna().all():
            axes.plot(
                sizes, table["search_error"], "o--", color=style.MUTED, label="in the search (optimistic)"
            )
        if table["held_out_error"].notna().any():
            axes.plot(
                sizes, table["held_out_error"], "o-", color=style.NORMAL, label="held out, with 95% interval"
            )
            axes.vlines(sizes, table["held_out_low"], table["held_out_high"], color=style.NORMAL, alpha=0.5)
        chosen = sizes[table["chosen"]].iloc[0]
        axes.axvspan(chosen - 0.15, chosen + 0.15, facecolor=style.AMBER, alpha=0.18, label="chosen")
        axes.set(xlabel="number of variables", ylabel="weighted error", ylim=(0, None))
        plots.whole_numbers(axes)
        plots.legend(figure, axes)

    caption = (
        "What each further variable buys. Where the held-out line is flat, more variables only fit noise."
    )
    return Chart("trade_off", "Error against the number of variables", draw, caption, 2.8)


def denoising(results: Results) -> Chart:
    pipeline, data, settings = results.full.model.pipeline, results.corrected, results.config.denoise
    assert settings
    scaled, columns = pipeline.scaler.transform(data.values), pipeline.selected[:_PANELS]
    denoiser = used = step_in(pipeline.steps, Denoiser) or step_in(pipeline.steps, WholeRecordDenoiser)
    steps = Chain(pipeline.steps.steps[:2])  # denoising and selecting, without any dynamics
    caption = "Each point uses only its own row and earlier ones, as in monitoring."
    if not settings.causal:
        caption = "Each point uses later rows too, which monitoring could not."
    if denoiser is None:
        level = min(usable_level(settings, len(data)), 4)
        denoiser = fit_denoiser(settings, scaled, data.sequences, level)
        steps = steps_for(denoiser, columns)
        caption += f" The search did better without denoising; this is what level {level} would do."
    first = data.take(np.arange(min(len(data), plots.MAX_POINTS)))
    after = steps.transform(scaled[: len(first)], Stream(first.sequences))[:, :_PANELS]
    after = pipeline.scaler.mean[columns] + after * pipeline.scaler.scale[columns]
    label = f"after ({settings.wavelet}, level {denoiser.depth}{'' if used else ', not used'})"

    def draw(figure: "Figure") -> None:
        panels, rows = figure.subplots(len(columns), squeeze=False)[:, 0], np.arange(1, len(first) + 1)
        for axes, column, denoised in zip(panels, columns, after.T, strict=True):
            axes.plot(
                rows, first.values[:, column], color=style.MUTED, linewidth=0.7, alpha=0.8, label="before"
            )
            axes.plot(rows, denoised, color=style.NORMAL, label=label)
            if first.is_fault.any():
                plots.dots(
                    axes,
                    rows[first.is_fault],
                    first.values[first.is_fault, column],
                    style.FAULT,
                    "fault",
                    "D",
                )
            axes.set(title=style.shortened(data.names[column]))
        panels[-1].set(xlabel="row")
        plots.legend(figure, panels[0])

    return Chart("denoising", "Before and after denoising", draw, caption, 1.0 + 1.7 * len(columns))


def _covering(values: np.ndarray, points: int) -> np.ndarray:
    margin = 0.08 * (np.ptp(values) or 1)
    return np.linspace(values.min() - margin, values.max() + margin, points)
