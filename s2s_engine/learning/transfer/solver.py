"""Sparse coding by the inexact augmented Lagrange multiplier method (ALM): Algorithm 1 of the paper.

Each auxiliary photo is reconstructed from a few products, plus a group-sparse error. Rows are photos here,
so every matrix product is the transpose of the paper's. With shop features X (n, d) and auxiliary features
Y (m, d), the problem is

    min over Z, E   ½‖Y - ZX - E‖² + λ₁ Σ_g ‖E_g‖₂,₁ + λ₂‖Z‖₁

The smooth term uses a split variable J. The multiplier W and the penalty μ enforce J = Z.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy  # Subpackages load lazily, and most commands need none.

from s2s_engine.types import FloatArray

LAMBDA_1 = 0.1
LAMBDA_2 = 0.01
RHO = 1.1
RELAXATION_FACTOR = 1.8


@dataclass(frozen=True)
class Dictionary:
    """The shop features, with one eigendecomposition that is reused for every μ and auxiliary photo."""

    atoms: FloatArray  # X (n, d)
    gram: FloatArray  # XᵀX (d, d)
    eigenvalues: FloatArray  # (d,), of XᵀX
    eigenvectors: FloatArray  # (d, d), as columns

    @classmethod
    def from_atoms(cls, atoms: FloatArray) -> Self:
        atoms_float64 = atoms.astype(np.float64)
        gram = atoms_float64.T @ atoms_float64
        return cls(atoms, *(matrix.astype(np.float32) for matrix in (gram, *np.linalg.eigh(gram))))

    def combine_atoms(self, codes: FloatArray) -> FloatArray:
        """Return `codes` X, reading only the atoms with non-zero coefficients."""
        # Several times faster than converting the dense array with csr_array(codes).
        flat_indices = np.flatnonzero(codes != 0)
        row_starts = flat_indices.searchsorted(np.arange(len(codes) + 1) * len(self.atoms))
        sparse_codes = scipy.sparse.csr_array(
            (codes.take(flat_indices), flat_indices % len(self.atoms), row_starts), shape=codes.shape
        )
        return sparse_codes @ self.atoms

    def apply_regularised_inverse(self, rows: FloatArray, mu: float) -> FloatArray:
        """Return `rows` (XᵀX + μI)⁻¹."""
        return (rows @ self.eigenvectors / (self.eigenvalues + mu)) @ self.eigenvectors.T


@dataclass(frozen=True)
class Solution:
    codes: FloatArray  # Z (m, n), sparse
    reconstruction: FloatArray  # (m, d): ZX, computed as JX because J converges faster
    errors: FloatArray  # E (m, d), exactly zero in the groups that the products explain
    iteration_count: int
    has_converged: bool


def solve_alm(
    dictionary: Dictionary,
    auxiliary: FloatArray,
    groups: Sequence[slice],
    lambda_1: float = LAMBDA_1,
    lambda_2: float = LAMBDA_2,
    tolerance: float = 1e-5,
    max_iterations: int = 1000,
) -> Solution:
    """Solve for all rows of `auxiliary` in one batch. The rows are independent problems."""
    _require_positive(lambda_1=lambda_1, lambda_2=lambda_2, max_iterations=max_iterations)
    X, Y = dictionary.atoms, auxiliary
    mu_max = _choose_penalty(len(X), lambda_2)
    mu = mu_max / 2
    # U = W / μ. Updating JX and UX along with J and U leaves one large matrix product per iteration.
    J, U = np.zeros((2, len(Y), len(X)), np.float32)
    JX, UX = np.zeros((2, *Y.shape), np.float32)
    iteration_count, has_converged = 0, False

    while not has_converged and iteration_count < max_iterations:
        previous_J, previous_JX = J, JX

        # Step 1. Skipped while J is zero, because E would absorb all of Y.
        E = shrink_groups(Y - JX, groups, lambda_1) if iteration_count else np.zeros_like(Y)

        # Step 2.
        Z = _soft_threshold(J - U, lambda_2 / mu)

        # Step 3: J = ((Y - E)Xᵀ + μZ + W)(XXᵀ + μI)⁻¹. By the Woodbury identity, J = Z + U + DXᵀ.
        B, BX = _over_relax(Z, J) + U, _over_relax(dictionary.combine_atoms(Z), JX) + UX
        D = dictionary.apply_regularised_inverse(Y - E - BX, mu)
        JX = Y - E - mu * D

        # Step 4: U + Z - J, which the same identity reduces to -DXᵀ.
        U, UX = -D @ X.T, -D @ dictionary.gram
        J = B - U

        # Step 5.
        growth = min(RHO, mu_max / mu)
        if growth > 1:
            mu, U, UX = mu * growth, U / growth, UX / growth

        # Step 6. The paper tests only Z - J; the dual residuals also show whether J and E have converged.
        has_converged = all(
            np.abs(left - right).max() < tolerance
            for left, right in ((JX, previous_JX), (Z, J), (J, previous_J))
        )
        iteration_count += 1

    return Solution(Z, JX, shrink_groups(Y - JX, groups, lambda_1), iteration_count, has_converged)


def compute_sparse_codes(
    queries: FloatArray, atoms: FloatArray, lambda_2: float = LAMBDA_2, iteration_count: int = 30
) -> FloatArray:
    """Solve one lasso problem for each part: argmin over z of ½‖y - zA‖² + λ₂‖z‖₁.

    `queries` (parts, d) holds each y and `atoms` (parts, k, d) each A; the result is (parts, k). Rows are
    unit vectors or zeros, and zero rows get zero codes. This is Algorithm 1 without the error term, with
    a fixed μ and a fixed iteration count, so that query latency is low and constant.
    """
    _require_positive(lambda_2=lambda_2, iteration_count=iteration_count)
    A, y = atoms.astype(np.float32, copy=False), queries.astype(np.float32, copy=False)
    k = A.shape[1]
    mu = _choose_penalty(max(k, 1), lambda_2)
    inverse = np.linalg.inv(A @ A.mT + mu * np.eye(k, dtype=np.float32))
    correlations = np.matvec(A, y)
    J = W = np.zeros_like(correlations)
    for _ in range(iteration_count):
        Z = _soft_threshold(J - W / mu, lambda_2 / mu)
        relaxed_Z = _over_relax(Z, J)
        J = np.matvec(inverse, correlations + mu * relaxed_Z + W)
        W = W + mu * (relaxed_Z - J)
    return Z


def shrink_groups(values: FloatArray, groups: Sequence[slice], threshold: float) -> FloatArray:
    """Return argmin over e of threshold Σ_g ‖e_g‖₂ + ½‖e - values‖², by row. Ungrouped columns are zero."""
    result = np.zeros_like(values)
    for group in groups:
        norms = np.linalg.norm(values[:, group], axis=1, keepdims=True)
        result[:, group] = values[:, group] * (1 - threshold / np.maximum(norms, threshold))
    return result


def _soft_threshold(values: FloatArray, threshold: float) -> FloatArray:
    """Return argmin over z of threshold ‖z‖₁ + ½‖z - values‖²."""
    return values - values.clip(-threshold, threshold)


def _over_relax(Z: FloatArray, J: FloatArray) -> FloatArray:
    """Extrapolate from J past Z. This reaches the same optimum in about half as many iterations."""
    return J + RELAXATION_FACTOR * (Z - J)


def _choose_penalty(atom_count: int, lambda_2: float) -> float:
    """Return the μ that converges fastest on unit rows. With a far larger μ, Z - J vanishes prematurely."""
    return float(1.1 * lambda_2 * np.sqrt(atom_count))


def _require_positive(**parameters: float) -> None:
    for name, value in parameters.items():
        if value <= 0:
            raise ValueError(f"{name} ({value}) must be positive.")
