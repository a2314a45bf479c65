"""Demand over time, errors by lead, and what a scenario changes."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from faultbench.kinds.forecast.billing import Load
from faultbench.kinds.forecast.clock import seconds_of_day
from faultbench.report import plots, style

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def over_time(figure: "Figure", name: str, measured: pd.DataFrame, forecast: pd.DataFrame) -> None:
    """`measured` has time and actual; `forecast` has time, prediction, lower and upper."""
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    axes = figure.subplots()
    measured, forecast = (rows[:: len(rows) // plots.MAX_POINTS + 1] for rows in (measured, forecast))
    band = {"facecolor": style.NORMAL, "alpha": 0.2, "label": "interval"}
    axes.fill_between(forecast["time"], forecast["lower"], forecast["upper"], **band)  # type: ignore[arg-type]
    axes.plot(measured["time"], measured["actual"], color=style.INK, linewidth=0.7, label="measured")
    marker = "o" if len(forecast) < 10 else ""
    axes.plot(forecast["time"], forecast["prediction"], color=style.NORMAL, marker=marker, label="forecast")
    axes.xaxis.set_major_formatter(ConciseDateFormatter(AutoDateLocator()))
    axes.set(ylabel=style.shortened(name))
    axes.margins(x=0.01)
    plots.legend(figure, axes)


def by_lead(figure: "Figure", errors: pd.DataFrame) -> None:
    """Leads x models: the saved one first, and the baseline last."""
    axes = figure.subplots()
    axes.set_prop_cycle(color=[style.NORMAL, style.FAULT, style.GREEN, style.PINK, style.VIOLET])
    *models, (baseline, naive) = errors[:: len(errors) // 300 + 1].items()
    for name, column in models:
        axes.plot(column, label=name, linewidth=1.8 if name == errors.columns[0] else 0.9)
    axes.plot(naive, label=baseline, color=style.MUTED, linestyle="--", linewidth=0.9)
    axes.set(xlabel="rows ahead", ylabel="MAE", ylim=(0, None))
    plots.whole_numbers(axes)
    plots.legend(figure, axes)


def scenarios(figure: "Figure", loads: list[tuple[str, Load]]) -> None:
    by_hour, ranked = figure.subplots(1, 2)
    shares = np.linspace(0, 1, 200) ** 2  # denser among the peaks
    for name, load in loads:
        by_hour.plot(
            pd.Series(load.kw).groupby(seconds_of_day(load.starts) // 900 / 4).mean(),
            label=style.shortened(name),
        )
        ranked.plot(100 * shares, np.quantile(load.kw, 1 - shares))
    by_hour.set(xlabel="hour of the day", ylabel="mean kW", xticks=range(0, 25, 6))
    ranked.set(xlabel="% of the time above", ylabel="kW")
    plots.legend(figure, by_hour, columns=4)
