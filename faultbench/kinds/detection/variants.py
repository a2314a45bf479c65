"""The amounts of denoising that a search may choose from."""

from faultbench.arrays import Floats, Ints
from faultbench.config.detection import Denoise
from faultbench.features.denoising import Denoiser, deepest_level


def usable_level(denoise: Denoise, rows: int) -> int:
    return min(denoise.level, deepest_level(denoise.wavelet, rows))


def denoising_variants(
    denoise: Denoise | None, scaled: Floats, sequences: Ints | None, rows: Ints, tune: bool
) -> list[tuple[Denoiser | None, Floats]]:
    """Each denoiser with its output at the given rows, from the least denoising to the most."""
    variants: list[tuple[Denoiser | None, Floats]] = [(None, scaled[rows])]
    if denoise and (level := usable_level(denoise, len(scaled))):
        deepest = Denoiser.fit(scaled, sequences, denoise.wavelet, level)
        for variant in deepest.variants(scaled, sequences, rows, denoise.components):
            variants = [*variants, variant] if tune else [variant]
    return variants


def describe(denoiser: Denoiser | None) -> dict[str, float]:
    if denoiser is None:
        return {"denoise_level": 0}
    reduced = {} if denoiser.loadings is None else {"denoise_components": denoiser.loadings.shape[1]}
    return {"denoise_level": len(denoiser.levels), **reduced}
