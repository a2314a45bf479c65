"""The compiled loops of the kernel ridge: its scores in every fold at once, and their calibration.

They work in single precision, which doubles the speed. The penalty keeps the systems well conditioned.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import void
from numba.extending import intrinsic
from numpy.typing import NDArray

from faultbench.arrays import Ints
from faultbench.compiled import compiled, inlined

Singles = NDArray[np.float32]
single = np.float32

LANES = 16  # systems solved side by side, one a vector lane: the folds, and last the fit on all rows
_JITTER = 2e-6  # above the rounding error of a Gram matrix whose weights sum to 1


@inlined
def _exp(x: single) -> single:
    """To a relative 2e-7, for x between -30 and 30. Unlike the C library's, it vectorises."""
    x = min(max(x, single(-30)), single(30)) * single(1.44269504)
    whole = np.floor(x)
    r = x - whole
    series = single(0.00898934) + r * single(0.00187758)
    series = single(0.05582631) + r * series
    series = single(0.24015361) + r * series
    series = single(0.69315308) + r * series
    return (single(1) + r * series) * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@intrinsic
def _subtract_product(typing: Any, cells: Any, at: Any, first: Any, second: Any) -> Any:
    """cells[at] -= cells[first] * cells[second], for rows of LANES singles, as one vector operation.

    numba leaves so short a loop scalar, which makes a whole search twice as slow.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        rows = builder.bitcast(data, ir.VectorType(ir.FloatType(), LANES).as_pointer())
        places = [builder.gep(rows, [index]) for index in arguments[1:]]
        total, x, y = (builder.load(place, align=4) for place in places)
        builder.store(builder.fsub(total, builder.fmul(x, y)), places[0], align=4)

    return void(cells, at, first, second), generate


@compiled
def _matern(points: Singles, landmarks: Ints, width: float) -> Singles:
    """Rows x landmarks, and one spare column. The squared distances come from one matrix product."""
    rows, features = points.shape
    left = np.ones((rows, features + 2), np.float32)
    right = np.zeros((features + 2, len(landmarks) + 1), np.float32)
    for i in range(rows):
        norm = single(0)
        for j in range(features):
            left[i, j] = points[i, j]
            norm += points[i, j] * points[i, j]
        left[i, features] = norm
    for a in range(len(landmarks)):
        for j in range(features):
            right[j, a] = -2 * points[landmarks[a], j]
        right[features, a], right[features + 1, a] = 1, left[landmarks[a], features]
    kernel = np.dot(left, right)
    cells, scale = kernel.reshape(-1), single(1 / width)
    for at in range(len(cells)):
        r = scale * np.sqrt(abs(cells[at]))
        cells[at] = (single(1) + r) * _exp(-r)
    return kernel


@compiled
def _solve_lanes(systems: Singles) -> Singles:
    """Cholesky's method, in place. Each lane holds an upper triangle, and the right-hand side beside it."""
    size, stride = len(systems) - 1, len(systems)
    for b in range(size):
        for c in range(b):
            for a in range(b, size + 1):
                _subtract_product(systems, b * stride + a, c * stride + a, c * stride + b)  # type: ignore
        for lane in range(LANES):  # the diagonal is kept as its reciprocal
            systems[b, b, lane] = single(1) / np.sqrt(max(systems[b, b, lane], single(_JITTER)))
        for a in range(b + 1, size + 1):
            for lane in range(LANES):
                systems[b, a, lane] *= systems[b, b, lane]
    for a in range(size - 1, -1, -1):
        for lane in range(LANES):
            systems[a, size, lane] *= systems[a, a, lane]
        for b in range(a):
            _subtract_product(systems, b * stride + size, b * stride + a, a * stride + size)  # type: ignore
    return np.ascontiguousarray(systems[:size, size].T)


@compiled
def ridge_in_folds(
    points: Singles,
    target: Singles,
    weight: Singles,
    edges: Ints,
    landmarks: Ints,
    width: float,
    penalty: float,
) -> tuple[Singles, Singles, Singles]:
    """Minimise sum_i weight_i (target_i - k_i'b)^2 + penalty b'Kb, without each fold and with all rows.

    k_i is row i's kernel with the landmarks, less its mean, and K is theirs with each other (the subset of
    regressors; Rasmussen and Williams, 2006, section 8.3.1). Fold f is rows edges[f] to edges[f + 1], and
    its system is the whole one less its own Gram matrix, so all folds cost little more than one fit.

    Returns each row's out-of-fold prediction, b on all rows, and the kernel's means.
    """
    rows, size, folds = len(points), len(landmarks), len(edges) - 1
    kernel = _matern(points, landmarks, width)
    whole, means = np.zeros((size + 1, size + 1), np.float32), np.zeros(size + 1, np.float32)
    for a in range(size):
        for b in range(size):
            whole[a, b] = penalty * kernel[landmarks[a], b]
        whole[a, a] += _JITTER
    for i in range(rows):
        kernel[i, size] = target[i]
        for a in range(size + 1):
            means[a] += weight[i] * kernel[i, a]
    for i in range(rows):
        root = np.sqrt(weight[i])
        for a in range(size + 1):
            kernel[i, a] = (kernel[i, a] - means[a]) * root

    grams = np.zeros((LANES, size + 1, size + 1), np.float32)
    for fold in range(folds):
        block = kernel[edges[fold] : edges[fold + 1]]
        np.dot(block.T, block, grams[fold])
        for a in range(size + 1):
            for b in range(size + 1):
                whole[a, b] += grams[fold, a, b]
    systems = np.empty((size + 1, size + 1, LANES), np.float32)
    for a in range(size + 1):
        for b in range(a, size + 1):
            for lane in range(LANES):
                systems[a, b, lane] = whole[a, b] - grams[lane, a, b]
    solutions = _solve_lanes(systems)

    predicted = np.empty(rows, np.float32)
    for fold in range(folds):
        for i in range(edges[fold], edges[fold + 1]):
            total = single(0)
            for a in range(size):
                total += kernel[i, a] * solutions[fold, a]
            predicted[i] = total / np.sqrt(weight[i])
    return predicted, solutions[LANES - 1], means[:size]


@compiled
def platt(scores: Singles, target: Singles, weight: Singles) -> tuple[float, float]:
    """The a and b for which 1 / (1 + exp(-a score - b)) fits the target best, by Newton's method.

    Scores that point the wrong way are noise, and get a = b = 0. The weights sum to 1.
    """
    mean, square = single(0), single(1e-30)
    for i in range(len(scores)):
        mean += weight[i] * scores[i]
    for i in range(len(scores)):
        square += weight[i] * (scores[i] - mean) * (scores[i] - mean)
    unit = single(1) / np.sqrt(square)
    a, b = single(0), single(0)
    for _ in range(20):
        ga = gb = hab = single(0)
        haa = hbb = single(1e-6)
        for i in range(len(scores)):
            s = (scores[i] - mean) * unit
            p = single(1) / (single(1) + _exp(-a * s - b))
            error, curvature = weight[i] * (target[i] - p), weight[i] * p * (single(1) - p)
            ga, gb = ga + error * s, gb + error
            haa, hab, hbb = haa + curvature * s * s, hab + curvature * s, hbb + curvature
        determinant = haa * hbb - hab * hab
        da, db = (hbb * ga - hab * gb) / determinant, (haa * gb - hab * ga) / determinant
        a, b = a + da, b + db
        if abs(da) + abs(db) < 0.01:
            break
    return (float(a * unit), float(b - a * unit * mean)) if a > 0 else (0.0, 0.0)


@compiled
def brier(scores: Singles, a: float, b: float, target: Singles, weight: Singles) -> float:
    """The weighted mean of (1 / (1 + exp(-a score - b)) - target)^2."""
    total, slope, intercept = single(0), single(a), single(b)
    for i in range(len(scores)):
        error = single(1) / (single(1) + _exp(-slope * scores[i] - intercept)) - target[i]
        total += weight[i] * error * error
    return float(total)
