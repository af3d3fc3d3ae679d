"""The tagger's solvers: ridge regression, stacking weights and label-shift correction."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from s2s_engine.learning.tagger.knn import GroupIds
from s2s_engine.types import FloatArray

RIDGE_PENALTY = 0.5  # λ

# In the order of `stack_base_logits`. By default, only a near duplicate overrides the zero-shot prediction.
DEFAULT_STACKING_WEIGHTS = np.array([1, 0, 1.5, 0], np.float32)
# The L2 penalty towards the default weights, so that a few tags cannot override a good zero-shot prediction.
_STACKING_REGULARISATION = np.array([30, 3, 3, 3])

_EM_ITERATIONS = 20
# For each attribute value. Two random halves of one catalogue differ by about 1.
_MIN_LOG_LIKELIHOOD_GAIN = 4


def fit_ridge(X: FloatArray, Y: FloatArray, groups: GroupIds) -> tuple[FloatArray, FloatArray]:
    """Return the W (dim, values) that minimises ‖Y − XW‖² + λ‖W‖², and leave-one-group-out predictions.

    With H = (XXᵀ + λI)⁻¹ and A = HY, W = XᵀA. The residual of a left-out group g is (H_gg)⁻¹ A_g, so no
    refit is needed.
    """
    H = np.linalg.inv(X @ X.T + RIDGE_PENALTY * np.eye(len(X), dtype=np.float32))
    A = H @ Y
    residuals = A / H.diagonal()[:, None]
    for group in np.flatnonzero(np.bincount(groups) > 1):
        rows = np.flatnonzero(groups == group)
        residuals[rows] = np.linalg.solve(H[np.ix_(rows, rows)], A[rows])
    return (X.T @ A).astype(X.dtype), (Y - residuals).astype(X.dtype)


def fit_stacking_weights(
    base_logits: FloatArray, is_allowed: NDArray[np.bool_]
) -> tuple[FloatArray, FloatArray]:
    """Return the weights (predictors,) and biases (values,) that maximise the likelihood of allowed values.

    Maximum likelihood also calibrates the probabilities. `base_logits` (predictors, n, values) must be
    out-of-sample: no row may have been predicted using its own label.
    """
    predictor_count, value_count = len(base_logits), is_allowed.shape[1]
    defaults = np.concatenate([DEFAULT_STACKING_WEIGHTS, np.zeros(value_count)])
    regularisation = np.concatenate([_STACKING_REGULARISATION, np.ones(value_count)])

    def compute_loss_and_gradient(parameters: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logits = np.tensordot(parameters[:predictor_count], base_logits, 1) + parameters[predictor_count:]
        allowed_logits = np.where(is_allowed, logits, -np.inf)
        logit_gradient = softmax(logits, axis=1) - softmax(allowed_logits, axis=1)
        gradient = np.concatenate([np.tensordot(base_logits, logit_gradient, 2), logit_gradient.sum(axis=0)])
        deviation = parameters - defaults
        penalty_gradient = regularisation * deviation
        negative_log_likelihood = (logsumexp(logits, axis=1) - logsumexp(allowed_logits, axis=1)).sum()
        return negative_log_likelihood + deviation @ penalty_gradient / 2, gradient + penalty_gradient

    bounds = [(0, None)] * predictor_count + [(None, None)] * value_count
    result = minimize(
        compute_loss_and_gradient, defaults, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-6
    )
    optimum = result.x.astype(np.float32)
    return optimum[:predictor_count], optimum[predictor_count:]


def estimate_label_shift(tagged_logits: FloatArray, untagged_logits: FloatArray) -> FloatArray:
    """Return the bias correction (values,) for untagged garments, or zeros if it is not significant.

    A shop may tag every striped shirt but few plain ones. The class priors of the untagged garments are
    estimated by expectation-maximisation. Both arguments are (n, values).
    """
    tagged_priors = softmax(tagged_logits, axis=1).mean(axis=0)
    shift = np.zeros_like(tagged_priors)
    for _ in range(_EM_ITERATIONS):
        untagged_priors = softmax(untagged_logits + shift, axis=1).sum(axis=0) / max(len(untagged_logits), 1)
        # Damped by half: with the full update, the majority class absorbs all uncertain garments.
        shift = np.log((untagged_priors / tagged_priors + 1) / 2)
    gain = (logsumexp(untagged_logits + shift, axis=1) - logsumexp(untagged_logits, axis=1)).sum()
    return np.asarray(shift * (gain > _MIN_LOG_LIKELIHOOD_GAIN * len(tagged_priors)), np.float32)
