"""What a detection config may say."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from faultbench.config.common import Named
from faultbench.config.plugins import DETECTOR_PLUGINS, or_plugin
from faultbench.config.search import Grid, LabelledConfig, Optimizer, Price
from faultbench.models.registry import TWO_CLASS, Learner, detectors
from faultbench.section import Section, one_of
from faultbench.wording import listed

DetectorName = Annotated[str, one_of(*detectors()), or_plugin(DETECTOR_PLUGINS)]


class Denoise(Section):
    wavelet: str = Field("db5", description="A discrete wavelet, by its PyWavelets name.")
    level: int = Field(4, ge=1, le=32, description="J, the deepest level; capped at what the rows support.")
    components: Literal["kaiser", "all"] | PositiveInt = Field(
        "kaiser", description="Principal components of the approximation to keep."
    )
    tune: bool = Field(True, description="Search the depth, from none to J, and whether to drop components.")
    causal: bool = Field(
        True, description="false transforms the whole record, for studies; no model is saved."
    )

    @model_validator(mode="after")
    def _wavelet_exists(self) -> Self:
        from faultbench.features.denoising import require_wavelet

        require_wavelet(self.wavelet)
        return self


class FalseAlarm(Section):
    false_alarm: float = Field(gt=0, lt=1, description="Share of fresh normal rows that may alarm.")


LimitRule = Literal["weighted", "radius", "classical"] | FalseAlarm


class Classifier(Named):
    name: DetectorName = Field("auto", description="svdd if a key of the sphere is set without a name.")
    kernel: Literal["rbf", "linear", "poly"] | None = Field(
        None, description="By default rbf, and linear on the residuals of a dynamic model."
    )
    C: Grid | None = Field(None, description="Bound on each multiplier; by default relative to the rows.")
    C2: PositiveFloat | None = Field(None, description="Bound on the multipliers of faults; by default C.")
    s: Grid | None = Field(None, description="Kernel width; by default relative to the variables.")
    degree: int = Field(2, ge=1, le=6, description="Degree of the polynomial kernel.")
    ridge: float = Field(0.01, ge=1e-9, description="MDDM's r, as a share of the covariance's trace.")
    components: PositiveInt | None = Field(None, description="Components of pca; by default 90% of variance.")
    limit: LimitRule | None = Field(
        None, description="By default weighted with faults, and a 1% false-alarm rate without."
    )
    solver: Literal["smo", "osqp"] = Field("smo", description="osqp is the slow reference.")
    negatives: bool = Field(False, description="MDDM also learns from the faults, as SVDD does.")
    trees: int | None = Field(
        None, ge=1, le=10_000, description="Of iforest, trees or boosting; by default 100."
    )
    neighbours: PositiveInt | None = Field(None, description="By default 20 for lof, and 5 for knn.")
    params: dict[str, Any] | None = Field(None, description="A plug-in's own parameters, for its set_params.")
    _plugin: Learner | None = None

    def model_post_init(self, context: object) -> None:
        self._plugin = DETECTOR_PLUGINS.get(self.name)

    @classmethod
    def for_plugin(cls, learner: Learner) -> "Classifier":
        """One that need not be registered."""
        block = cls.model_construct(name=learner.name)
        block._plugin = learner
        return block

    @model_validator(mode="before")
    @classmethod
    def _keys_of_a_sphere_mean_svdd(cls, given: object) -> object:
        if isinstance(given, dict) and "name" not in given:
            keys = ("kernel", "C", "C2", "s", "degree", "solver")
            if given.get("limit") == "radius" or any(given.get(key) is not None for key in keys):
                return {"name": "svdd", **given}
        return given

    @property
    def is_calibrated(self) -> bool:
        return self.learner.task == TWO_CLASS

    @property
    def learner(self) -> Learner:
        return self._plugin or detectors()[self.name]

    @model_validator(mode="after")
    def _limit_suits_detector(self) -> Self:
        if self.limit in ("radius", "classical") and self.limit != self.learner.own_limit:
            owners = listed(name for name, learner in detectors().items() if learner.own_limit == self.limit)
            raise ValueError(f"limit: {self.limit} is for {owners}")
        return self


class Dynamics(Section):
    """Each setting that is left out is chosen from the training rows."""

    lags: int | None = Field(None, ge=0, le=20, description="Earlier rows that predict the next one.")
    ridge: PositiveFloat | None = Field(None, description="Penalty on the other variables' lags.")
    smoothing: int | None = Field(None, ge=1, le=10_000, description="Span of the score's average, in rows.")


def require_k_of_n(k: int | None, n: int | None) -> None:
    if k and n and k > n:
        raise ValueError(f"k is {k} but n is {n}, so nothing could alarm; raise n")


class Alarm(Section):
    k: PositiveInt = Field(1, description="Alarm when k of the last n rows are flagged.")
    n: int | None = Field(None, ge=1, le=100_000, description="By default 1, or more where faults last long.")
    guard: bool = Field(True, description="Also watch all variables for faults of a new kind.")

    @model_validator(mode="after")
    def _k_fits_in_n(self) -> Self:
        require_k_of_n(self.k, self.n or 1)
        return self


class Weights(Price):
    a1: float = Field(0.5, ge=0, description="Weight of the false-alarm rate.")
    a2: float = Field(0.5, ge=0, description="Weight of the miss rate.")

    @model_validator(mode="after")
    def _one_is_positive(self) -> Self:
        if self.a1 + self.a2 == 0:
            raise ValueError("a1 and a2 are both 0; make at least one positive")
        return self

    @property
    def normalised(self) -> tuple[float, float]:
        return self.a1 / (self.a1 + self.a2), self.a2 / (self.a1 + self.a2)


class DetectionConfig(LabelledConfig):
    compared_optimizers = ("none", "random", "ga", "bpso", "gbpso", "auto")

    kind: Literal["detection"] = "detection"
    denoise: Denoise | None = None
    classifier: Classifier = Classifier()
    optimizer: Optimizer = Optimizer()
    weights: Weights = Weights()
    dynamics: bool | Dynamics | None = Field(
        None, description="Model the dynamics. By default on for ordered rows with no faults, except for pca."
    )
    alarm: Alarm = Alarm()

    @property
    def needs_order(self) -> bool:
        return bool(self.denoise or self.dynamics)

    @property
    def search_loss(self) -> Literal["brier", "rank", "counted"]:
        """What a search minimises. A bound on the weighted error needs that error itself."""
        classifier, lopsided = self.classifier, self.weights.a1 != self.weights.a2
        if self.constraints.max_f1 is not None:
            return "counted"
        if classifier.is_calibrated:
            return "brier"
        if lopsided and classifier.learner.warm_starts and self.limit_rule(True) == "weighted":
            return "rank"
        return "counted"

    def limit_rule(self, has_faults: bool) -> LimitRule:
        return self.classifier.limit or ("weighted" if has_faults else FalseAlarm(false_alarm=0.01))

    def learns_normal(self, has_faults: bool) -> bool:
        """Whether the default monitor is meant. It has no denoiser, and no settings for its dynamics."""
        tuned = self.denoise or isinstance(self.dynamics, Dynamics)
        return self.classifier.is_calibrated and not has_faults and not tuned

    def dynamics_for(self, ordered: bool) -> Dynamics | None:
        """The settings for normal-only rows, or None for a static model."""
        if isinstance(self.dynamics, Dynamics):
            return self.dynamics
        wanted = ordered and not self.classifier.learner.baseline if self.dynamics is None else self.dynamics
        return Dynamics() if wanted else None
