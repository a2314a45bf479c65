"""The config class of each experiment kind."""

from pkgutil import resolve_name

from faultbench.config.common import BaseConfig

# Named rather than imported, so that a run pays only for the kind it uses.
CONFIGS = {
    "detection": "faultbench.config.detection:DetectionConfig",
}


def config_class(kind: str) -> type[BaseConfig]:
    return resolve_name(CONFIGS[kind])
