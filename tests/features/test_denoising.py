import numpy as np
import pytest
import pywt
from sklearn.covariance import MinCovDet
from sklearn.decomposition import PCA

from faultbench.features.chain import Chain
from faultbench.features.denoising import (
    Denoiser,
    WholeRecordDenoiser,
    deepest_level,
    minimum_covariance_determinant,
)
from faultbench.features.step import Stream


def stream(rows=240, columns=3):
    rng = np.random.default_rng(0)
    signal = np.sin(np.arange(rows) / 40)[:, None] * np.linspace(1, 2, columns)
    noisy = signal + rng.normal(size=(rows, columns)) @ (0.4 * np.eye(columns) + 0.3 / columns)
    noisy[100] += 6  # so that some details pass the threshold
    return signal, noisy


@pytest.mark.parametrize(
    ("wavelet", "level"), [("haar", 3), ("db5", 1), ("db5", 4), ("sym4", 2), ("bior2.2", 2)]
)
def test_a_rows_output_is_the_last_point_of_its_window_by_pywavelets(wavelet, level):
    noisy = stream()[1]
    denoiser = Denoiser.fit(noisy, None, wavelet, level)
    axes, padded = denoiser.noise_axes, np.vstack([np.zeros((512, 3)), noisy])
    output = denoiser.transform(noisy)
    for row in (0, 5, 100, 101, 104, 239):
        smooth, *details = pywt.wavedec(padded[row + 1 : row + 513], wavelet, level=level, axis=0)
        shrunk = [pywt.threshold(band @ axes, denoiser.thresholds, "soft") @ axes.T for band in details]
        assert output[row] == pytest.approx(pywt.waverec([smooth, *shrunk], wavelet, axis=0)[511], abs=1e-9)


def test_thresholds_follow_the_noise_along_its_own_axes():
    noise = np.random.default_rng(1).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 4000)
    denoiser = Denoiser.fit(noise, None, "db5", 2)
    assert denoiser.thresholds == pytest.approx(np.sqrt(2 * np.array([0.2, 1.8]) * np.log(4000)), rel=0.06)


def test_it_brings_the_stream_closer_to_the_signal():
    signal, noisy = stream(1000)
    output = Denoiser.fit(noisy, None, "db5", 3).transform(noisy)
    assert np.abs(output - signal)[150:].mean() < 0.7 * np.abs(noisy - signal)[150:].mean()


def test_the_searchs_variants_are_what_each_denoiser_gives_alone():
    noisy, sequences, rows = stream()[1], np.arange(240) // 130, np.array([0, 1, 2, 99, 129, 130, 200])
    variants = list(Denoiser.fit(noisy, sequences, "db2", 3).variants(noisy, sequences, rows, "kaiser"))
    assert [(len(d.levels), d.loadings is not None) for d, _ in variants] == [
        (j, k) for j in (1, 2, 3) for k in (False, True)
    ]
    assert variants[-1][0].loadings.shape == (3, 1)  # one shared signal passes Kaiser's rule
    for denoiser, output in variants:
        assert output == pytest.approx(denoiser.transform(noisy, Stream(sequences))[rows])
        assert denoiser.transform(noisy, Stream(sequences))[130:] == pytest.approx(
            denoiser.transform(noisy[130:])
        )


def test_wide_or_frozen_streams_fall_back_to_each_columns_own_noise():
    wide = np.random.default_rng(0).normal(size=(100, 60))
    wide[:, 0] = 0
    denoiser = Denoiser.fit(wide, None, "db5", 2)
    assert denoiser.noise_axes is None
    assert Chain(denoiser.for_columns(np.array([0, 7]))).transform(wide) == pytest.approx(
        denoiser.transform(wide)[:, [0, 7]]
    )
    assert not denoiser.transform(wide)[:, 0].any()


def test_the_robust_covariance_ignores_outliers_as_scikit_learns_does():
    rng = np.random.default_rng(0)
    truth = np.array([[1, 0.7, 0], [0.7, 1, 0], [0, 0, 1]])
    rows = rng.multivariate_normal(np.zeros(3), truth, 1000)
    rows[:100] = rng.normal(0, 20, (100, 3))
    estimate = minimum_covariance_determinant(rows)
    assert estimate == pytest.approx(truth, abs=0.15)
    assert estimate == pytest.approx(
        MinCovDet(assume_centered=True, random_state=0).fit(rows).covariance_, abs=0.15
    )


def test_the_level_is_capped_at_what_the_rows_support():
    assert deepest_level("db5", 218) == 4


@pytest.mark.parametrize(("wavelet", "level", "rows"), [("db5", 3, 241), ("haar", 4, 240), ("sym4", 1, 240)])
def test_the_whole_record_follows_the_published_steps(wavelet, level, rows):
    noisy = stream(rows)[1]
    smooth, *details = pywt.wavedec(noisy, wavelet, level=level, axis=0)
    # Tested against scikit-learn's below. The coefficients that mirroring distorts are left out.
    finest = details[-1][pywt.Wavelet(wavelet).dec_len // 2 - 1 : rows // 2]
    unit = np.median(np.abs(finest), axis=0)
    variances, V = np.linalg.eigh(minimum_covariance_determinant(finest / unit) * np.outer(unit, unit))
    shrunk = [
        pywt.threshold(band @ V, np.sqrt(2 * variances * np.log(rows)), "soft") @ V.T for band in details
    ]
    spread = PCA().fit(smooth).explained_variance_
    kaiser = PCA(int((spread > spread.mean()).sum())).fit(smooth)
    expected = pywt.waverec([kaiser.inverse_transform(kaiser.transform(smooth)), *shrunk], wavelet, axis=0)
    *_, (_, output) = WholeRecordDenoiser.fit(noisy, None, wavelet, level).variants(
        noisy, None, np.arange(rows), "kaiser"
    )
    assert any(band.any() for band in shrunk)
    assert output == pytest.approx(expected[:rows], abs=1e-9)
