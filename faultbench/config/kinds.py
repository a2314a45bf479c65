"""The config class of each experiment kind."""

from pkgutil import resolve_name

from faultbench.config.common import BaseConfig
from faultbench.kinds import KINDS

CONFIGS = {name: kind.config for name, kind in KINDS.items()}


def config_class(kind: str) -> type[BaseConfig]:
    return resolve_name(CONFIGS[kind])
