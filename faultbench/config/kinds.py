"""The kinds of experiment. Classes are named, not imported, so that a run loads only its own kind."""

from typing import NamedTuple


class Kind(NamedTuple):
    config: str
    experiment: str
    model: str
    predictor: str = ""  # the function behind `predict`; without one, the model is a Monitor for `monitor`
    takes_text: bool = False  # with labels, text columns are candidates; with a target they always are

    @property
    def command(self) -> str:
        return "predict" if self.predictor else "monitor"


KINDS = {
    "detection": Kind(
        "faultbench.config.detection:DetectionConfig",
        "faultbench.kinds.detection.normal.experiment:experiment_for",
        "faultbench.kinds.detection.normal.model:AnyDetectionModel",
        takes_text=True,
    ),
    "isolation": Kind(
        "faultbench.config.isolation:IsolationConfig",
        "faultbench.kinds.isolation.experiment:IsolationExperiment",
        "faultbench.kinds.isolation.model:IsolationModel",
    ),
    "regression": Kind(
        "faultbench.config.regression:RegressionConfig",
        "faultbench.kinds.regression.experiment:RegressionExperiment",
        "faultbench.kinds.regression.model:RegressionModel",
        "faultbench.apply.predict.each_row:predict_rows",
    ),
    "forecast": Kind(
        "faultbench.config.forecast:ForecastConfig",
        "faultbench.kinds.forecast.experiment:ForecastExperiment",
        "faultbench.kinds.forecast.model:ForecastModel",
        "faultbench.apply.predict.ahead:predict_ahead",
    ),
}
