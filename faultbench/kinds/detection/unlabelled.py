"""Training on normal rows alone: every variable is kept, and the hyperparameters are set by rule."""

import numpy as np

from faultbench.arrays import Floats, Ints, complete_rows, sample_rows
from faultbench.config.detection import DetectionConfig
from faultbench.data.dataset import Dataset
from faultbench.errors import InputError
from faultbench.features.autoregression import BLOCKS, MAX_LAGS, Autoregression, history_of
from faultbench.features.chain import Chain
from faultbench.features.scaling import Scaler
from faultbench.features.step import Stream
from faultbench.kinds.detection.grid import Grid, calibration_for, denoising_variants, describe, steps_for
from faultbench.kinds.detection.model import Pipeline
from faultbench.kinds.detection.selection import Fitted, inner_folds

_SPARSE = 0.2  # a column that lacks this share of rows more than the fullest one is left out


def fit_unlabelled(data: Dataset, config: DetectionConfig) -> tuple[Fitted, Floats]:
    """The pipeline, and the rows that its detector was fitted on."""
    scaler = Scaler.fit(data.values, data.is_fault)
    # A row that lacks a selected value is not judged, so one sparse column would idle the whole model.
    gaps = np.isnan(data.values).mean(axis=0)
    selected = np.flatnonzero(scaler.informative & (gaps <= _SPARSE + gaps.min()))
    if not len(selected):
        raise InputError(
            f"{data.source}: no variable moves in the training rows, so there is nothing to learn."
        )
    scaled = scaler.transform(data.values)
    max_rows = config.optimizer.max_rows
    [(denoiser, _)] = denoising_variants(config.denoise, scaled, data.sequences, np.arange(1), tune=False)
    steps = steps_for(denoiser, selected)
    rows = steps.transform(scaled, Stream(data.sequences))
    settings = config.dynamics_for(data.ordered)
    calibration = calibration_for(config, False, rescale=settings is None)
    grid = Grid.by_rule(config.classifier, len(sample_rows(data.is_fault, max_rows)))
    detector = grid.detector(0, 0, len(selected))
    chosen = grid.values(0, 0, len(selected)) | describe(denoiser)

    if settings is None:
        # Filled cells score low, and would set too low a limit for the complete rows that get judged.
        complete = complete_rows(data.values, selected)
        used = complete if complete.sum() >= max(len(data) // 4, 20) else np.ones(len(data), bool)
        result = calibration.fit(
            detector, rows[used], data.is_fault[used], inner_folds(data.take(used), config)
        )
    else:
        lags = range(MAX_LAGS + 1) if settings.lags is None else range(settings.lags, settings.lags + 1)
        dynamics, rows = Autoregression.fit(rows, _history(data, selected), lags, settings.ridge)
        steps = Chain((*steps.steps, dynamics))
        blocks = np.arange(len(rows)) * BLOCKS // len(rows)
        result = calibration.fit_smoothed(detector, rows, blocks, settings.smoothing)
        chosen |= {"lags": dynamics.lags, "ridge": dynamics.ridge, "shrinkage": dynamics.shrinkage}
        chosen |= {"smoothing": result.span}
    pipeline = Pipeline(
        scaler, selected, steps, result.fit.scorer, result.limit, result.span, result.usual_score
    )
    return Fitted(pipeline, chosen | result.fit.used), rows


def _history(data: Dataset, selected: Ints) -> Ints:
    """A median in a hole would pass for a jump, so rows at and after holes sit out, if that leaves enough."""
    complete = complete_rows(data.values, selected)
    clean = np.where(complete, history_of(complete, data.sequences), -1)
    return clean if np.median(clean) >= 1 else history_of(np.ones(len(data), bool), data.sequences)
