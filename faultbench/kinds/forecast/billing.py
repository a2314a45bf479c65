"""Monthly bills."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from faultbench.arrays import Floats, Ints
from faultbench.config.forecast import Unit
from faultbench.config.tariff import DAYS, Charge, Period, Tariff
from faultbench.data.read.times import Times
from faultbench.kinds.forecast.clock import seconds_of_day, weekdays
from faultbench.kinds.forecast.series import Series
from faultbench.report.document import Table

_KILO = {"k": 1.0, "M": 1e3, "W": 1e-3}


@dataclass(frozen=True)
class Load:
    starts: Times  # of each interval, ascending
    kw: Floats  # mean power in it
    hours: float  # its length

    @property
    def kwh(self) -> Floats:
        return self.kw * self.hours

    @property
    def months(self) -> np.ndarray:
        return self.starts.astype("datetime64[M]")


def load_of(series: Series, places: Ints, values: Floats, unit: Unit) -> Load:
    """Values in `unit`, one for each place, as mean kW."""
    hours = series.clock.hours
    return Load(series.starts(places), values * _KILO[unit[0]] / (hours if unit.endswith("h") else 1), hours)


def bills(tariff: Tariff, load: Load, peaks_from: Load | None = None) -> pd.DataFrame:
    """One line a month: fixed + sum(kWh x its price) + peak kW x its price, each split at `contracted`.

    `peaks_from` is the load that sets the peak, if that is another.
    """
    prices, unclaimed = np.full(len(load.kw), tariff.energy.price), np.ones(len(load.kw))
    for period in tariff.time_of_use:
        share = np.minimum(_share_in(period, load), unclaimed)
        prices += share * (period.price - tariff.energy.price)
        unclaimed -= share
    months, month_of = np.unique(load.months, return_inverse=True)
    energy, at_base_prices = (
        np.bincount(month_of, load.kwh).astype(float),
        np.bincount(month_of, load.kwh * prices),
    )
    excess_energy, demand = _excess(tariff.energy, energy), tariff.demand
    peak = _billed_peaks(tariff, peaks_from or load, months)
    excess_peak = _excess(demand, peak)
    base_peak = np.maximum(peak - excess_peak, (demand.contracted or 0) * demand.take_or_pay)
    charges = {
        # The excess is taken from every period in proportion.
        "energy_base": at_base_prices * (1 - excess_energy / np.where(excess_energy, energy, 1)),
        "energy_additional": excess_energy * (tariff.energy.additional_price or 0),
        "demand_base": base_peak * demand.price,
        "demand_additional": excess_peak * (demand.additional_price or 0),
        "fixed": np.full(len(months), tariff.fixed),
    }
    lines = pd.DataFrame(charges).round(2)
    usage = {
        "month": months.astype(str),
        "covered": covered_share(load),
        "energy_kwh": energy,
        "peak_kw": peak,
    }
    return pd.DataFrame(usage).round(3).join(lines.assign(total=lines.sum(axis=1).round(2)))


def bill_table(name: str, title: str, lines: pd.DataFrame) -> Table:
    caption = "covered is the share of the month that is billed; fixed and demand charges are not prorated."
    return Table(name, title, lines, caption)


def covered_share(load: Load) -> Floats:
    """How much of each month has readings. The hour of a clock change is too little to show."""
    months, counts = np.unique(load.months, return_counts=True)
    ends = months + np.timedelta64(1, "M")
    days = (ends.astype("datetime64[D]") - months.astype("datetime64[D]")).astype(int)
    return (counts * load.hours / (24 * days)).round(2)


def _excess(charge: Charge, amounts: Floats) -> Floats:
    return np.maximum(amounts - (np.inf if charge.contracted is None else charge.contracted), 0)


def _share_in(period: Period, load: Load) -> Floats:
    """Of each interval. An hourly reading may lie half in a period that starts at 08:30."""
    start, length = seconds_of_day(load.starts) / 60, load.hours * 60
    minutes = np.zeros(len(start))
    for begin, end in period.spans:
        for day in (-1440, 0, 1440):
            until = end + day + 1440 * (end < begin)
            minutes += np.maximum(np.minimum(start + length, until) - np.maximum(start, begin + day), 0)
    on_its_days = np.isin(weekdays(load.starts), [DAYS.index(day) for day in period.days])
    in_its_months = np.isin(load.months.astype(int) % 12 + 1, period.months)
    return np.minimum(minutes / length, 1) * (on_its_days & in_its_months)


def _billed_peaks(tariff: Tariff, load: Load, months: np.ndarray) -> Floats:
    counts = np.full(len(load.kw), not tariff.demand.periods)
    for period in tariff.time_of_use:
        if period.name in tariff.demand.periods:
            counts |= _share_in(period, load) >= 0.5
    starts, kw, window = load.starts[counts], load.kw[counts], 60 * tariff.demand.minutes
    if load.hours * 3600 < window:
        windows = starts.astype("datetime64[s]").astype(np.int64) // window
        _, firsts, window_of = np.unique(windows, return_index=True, return_inverse=True)
        starts, kw = starts[firsts], np.bincount(window_of, kw) / np.bincount(window_of)
    peaks = np.zeros(len(months))
    np.maximum.at(peaks, np.searchsorted(months, starts.astype("datetime64[M]")), kw)
    return peaks
