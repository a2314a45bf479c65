"""The kinds of experiment. Classes are named, not imported, so that a run loads only its own kind."""

from typing import NamedTuple


class Kind(NamedTuple):
    config: str
    experiment: str
    model: str


KINDS = {
    "detection": Kind(
        "faultbench.config.detection:DetectionConfig",
        "faultbench.detection.experiment:DetectionExperiment",
        "faultbench.detection.model:DetectionModel",
    ),
    "regression": Kind(
        "faultbench.config.regression:RegressionConfig",
        "faultbench.regression.experiment:RegressionExperiment",
        "faultbench.regression.model:RegressionModel",
    ),
    "forecast": Kind(
        "faultbench.config.forecast:ForecastConfig",
        "faultbench.forecast.experiment:ForecastExperiment",
        "faultbench.forecast.model:ForecastModel",
    ),
    "isolation": Kind(
        "faultbench.config.isolation:IsolationConfig",
        "faultbench.isolation.experiment:IsolationExperiment",
        "faultbench.isolation.model:IsolationModel",
    ),
}
