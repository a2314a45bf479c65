"""The hyperparameters and denoising that a search may choose, and what each choice stands for."""

from dataclasses import dataclass
from functools import cached_property
from math import sqrt
from typing import Any, Self

from faultbench.alarms.calibration import Calibration
from faultbench.arrays import Floats, Ints
from faultbench.config.detection import Classifier, Denoise, DetectionConfig
from faultbench.errors import InputError
from faultbench.features.chain import Chain
from faultbench.features.denoising import AnyDenoiser, Denoiser, WholeRecordDenoiser, deepest_level
from faultbench.features.kernels import Kernel, KernelName
from faultbench.features.step import Select
from faultbench.models.detector import Detector, TwoClassDetector
from faultbench.models.registry import ONE_CLASS, Learner

# Ties go to the earlier value, so each default grid starts with a model that is hard to overfit.
OUTSIDE_SHARES = (1.0, 0.1, 0.01)  # nu, the largest share of normal rows outside the sphere: C = 1/(nu n)
WIDTHS = (4.0, 16.0, 1.5, 0.5)  # s, in units of the square root of the number of selected variables
# With no faults there is nothing to choose by, and one value of each is set by rule.
UNTUNED_OUTSIDE_SHARE, UNTUNED_WIDTH = 0.1, 2.0


@dataclass(frozen=True)
class Grid:
    classifier: Classifier
    kernel: KernelName
    bounds: tuple[float, ...]  # C
    widths: tuple[float, ...]  # s, or its multiples of sqrt(k) when the config gives none
    seed: int = 0

    @classmethod
    def to_search(cls, classifier: Classifier, normals: int, fewest_normals: int) -> Self:
        """`fewest_normals` is the number in the smallest training fold."""
        bounds = classifier.C or [1 / (share * normals) for share in OUTSIDE_SHARES]
        return cls._of(
            classifier, classifier.kernel or "rbf", bounds, classifier.s or list(WIDTHS), fewest_normals
        )

    @classmethod
    def by_rule(cls, classifier: Classifier, normals: int) -> Self:
        for key, values in (("C", classifier.C), ("s", classifier.s)):
            if values and len(values) > 1:
                raise InputError(
                    f"classifier.{key} lists {len(values)} values, but there are no faults to choose between "
                    "them by. Give one value, or leave it out."
                )
        kernel = classifier.kernel or "rbf"
        # Equal multipliers put a linear centre at the mean, so whitened residuals get Mahalanobis's distance.
        share = 1.0 if kernel == "linear" and classifier.limit != "radius" else UNTUNED_OUTSIDE_SHARE
        bounds = classifier.C or [1 / (share * normals)]
        return cls._of(classifier, kernel, bounds, classifier.s or [UNTUNED_WIDTH], normals)

    @classmethod
    def _of(
        cls,
        classifier: Classifier,
        kernel: KernelName,
        bounds: list[float],
        widths: list[float],
        normals: int,
    ) -> Self:
        learner = classifier.learner
        takes = learner.settings
        if "C" not in takes:
            bounds = [1.0]
        elif learner.task != ONE_CLASS:  # its C is a penalty, and has nothing to do with the number of rows
            bounds = classifier.C or [learner.fitter.C]
        elif classifier.limit == "radius":
            bounds = [C for C in bounds if C * normals > 1 + 1e-9]
            if not bounds:
                raise InputError(
                    f"classifier.limit: radius needs C above 1/{normals}, or every normal row lies outside "
                    f"the sphere. The smallest usable classifier.C is {1.01 / normals:.3g}."
                )
        has_width = "kernel" in takes and kernel != "linear"
        return cls(classifier, kernel, tuple(bounds), tuple(widths) if has_width else (1.0,))

    def detector(self, bound: int, width: int, variables: int) -> Detector:
        learner, settings = self._learner
        kernel = Kernel(self.kernel, self._width(width, variables), settings["degree"])
        fitter = learner.build(settings | {"kernel": kernel, "C": self.bound(bound, width)})
        return fitter if learner.task == ONE_CLASS or learner.is_plugin else TwoClassDetector(fitter)

    @cached_property
    def _learner(self) -> tuple[Learner, dict[str, Any]]:
        return self.classifier.learner, dict(self.classifier) | {"seed": self.seed}

    def values(self, bound: int, width: int, variables: int) -> dict[str, float]:
        takes = self.classifier.learner.settings
        values = {"C": self.bound(bound, width)} if "C" in takes else {}
        if "kernel" in takes and self.kernel != "linear":
            values["s"] = self._width(width, variables)
        return values

    def bound(self, index: int, width: int) -> float:
        # A narrow kernel with a large C only learns the faults by heart, and takes the solver longest.
        is_narrow = not (self.classifier.C or self.classifier.s) and self.widths[width] == min(WIDTHS)
        return self.bounds[0 if is_narrow else index]

    def _width(self, index: int, variables: int) -> float:
        return self.widths[index] * (1 if self.classifier.s else sqrt(variables))


def usable_level(denoise: Denoise, rows: int) -> int:
    return min(denoise.level, deepest_level(denoise.wavelet, rows))


def fit_denoiser(denoise: Denoise, scaled: Floats, sequences: Ints | None, level: int) -> AnyDenoiser:
    return (Denoiser if denoise.causal else WholeRecordDenoiser).fit(
        scaled, sequences, denoise.wavelet, level
    )


def denoising_variants(
    denoise: Denoise | None, scaled: Floats, sequences: Ints | None, rows: Ints, tune: bool
) -> list[tuple[AnyDenoiser | None, Floats]]:
    """Each denoiser with its output at the given rows, from the least denoising to the most."""
    variants: list[tuple[AnyDenoiser | None, Floats]] = [(None, scaled[rows])]
    if denoise and (level := usable_level(denoise, len(scaled))):
        deepest = fit_denoiser(denoise, scaled, sequences, level)
        for variant in deepest.variants(scaled, sequences, rows, denoise.components):
            variants = [*variants, variant] if tune else [variant]
    return variants


def describe(denoiser: AnyDenoiser | None) -> dict[str, float]:
    if denoiser is None:
        return {"denoise_level": 0}
    reduced = {} if denoiser.loadings is None else {"denoise_components": denoiser.loadings.shape[1]}
    return {"denoise_level": denoiser.depth, **reduced}


def steps_for(denoiser: AnyDenoiser | None, selected: Ints) -> Chain:
    """From scaled rows to the detector's inputs."""
    return Chain(denoiser.for_columns(selected) if denoiser else (Select(selected),))


def calibration_for(config: DetectionConfig, has_faults: bool, rescale: bool = True) -> Calibration:
    rule = config.limit_rule(has_faults)
    limit = rule if isinstance(rule, str) else rule.false_alarm
    unseen = limit == "weighted" and config.classifier.learner.own_limit is None
    return Calibration(
        limit, config.weights.normalised, config.optimizer.max_rows, rescale, weigh_unseen=unseen
    )
