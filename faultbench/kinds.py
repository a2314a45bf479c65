"""The kinds of experiment. Classes are named, not imported, so that a run loads only its own kind."""

from typing import NamedTuple


class Kind(NamedTuple):
    config: str
    experiment: str
    model: str
    predictor: str = ""  # the function behind `predict`; without one, the model is a Watcher for `monitor`

    @property
    def command(self) -> str:
        return "predict" if self.predictor else "monitor"


KINDS = {
    "detection": Kind(
        "faultbench.config.detection:DetectionConfig",
        "faultbench.detection.experiment:DetectionExperiment",
        "faultbench.detection.model:DetectionModel",
    ),
    "isolation": Kind(
        "faultbench.config.isolation:IsolationConfig",
        "faultbench.isolation.experiment:IsolationExperiment",
        "faultbench.isolation.model:IsolationModel",
    ),
    "regression": Kind(
        "faultbench.config.regression:RegressionConfig",
        "faultbench.regression.experiment:RegressionExperiment",
        "faultbench.regression.model:RegressionModel",
        "faultbench.prediction.each_row:predict_rows",
    ),
    "forecast": Kind(
        "faultbench.config.forecast:ForecastConfig",
        "faultbench.forecast.experiment:ForecastExperiment",
        "faultbench.forecast.model:ForecastModel",
        "faultbench.prediction.ahead:predict_ahead",
    ),
}
