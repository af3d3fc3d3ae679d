import itertools

import cvxpy
import numpy as np
import pytest
from numpy.linalg import norm

from s2s_engine.learning.transfer.solver import (
    LAMBDA_1,
    LAMBDA_2,
    Dictionary,
    compute_sparse_codes,
    shrink_groups,
    solve_alm,
)
from s2s_engine.learning.transfer.training import reconstruct_auxiliary


def make_groups(*dims):
    return [slice(*bounds) for bounds in itertools.pairwise([0, *itertools.accumulate(dims)])]


SMALL_GROUPS = make_groups(6, 6, 6, 6, 16)
PART_GROUPS = make_groups(56, 56, 56, 56, 128)


def normalize_rows(rows):
    return (rows / norm(rows, axis=-1, keepdims=True)).astype(np.float32)


def sample_isotropic(rng, count, dim):
    return normalize_rows(rng.normal(size=(count, dim)))


def sample_clustered(rng, count, dim):
    """Like real part features: cosine similarity is about 0.6 overall, and 0.85 within one of 8 clusters."""
    global_mean, centroids = sample_isotropic(rng, 1, dim), sample_isotropic(rng, 8, dim)
    noise = sample_isotropic(rng, count, dim)
    return normalize_rows(0.77 * global_mean + 0.5 * centroids[rng.integers(8, size=count)] + 0.39 * noise)


def add_occlusions(rng, photos, groups, blocks):
    """Return a copy of `photos` with noise added to one block of each."""
    photos = photos.copy()
    for photo, block in zip(photos, blocks, strict=True):
        photo[groups[block]] += 0.6 * sample_isotropic(rng, 1, len(photo[groups[block]]))[0]
    return photos


def solve_with_cvxpy(atoms, photo, groups, lambda_1, lambda_2):
    """Return the codes and the error from an interior-point solver. Without groups, the error is zero."""
    codes, error = cvxpy.Variable(len(atoms)), cvxpy.Variable(len(photo))
    cost = cvxpy.sum_squares(photo - codes @ atoms - error) / 2 + lambda_2 * cvxpy.norm1(codes)
    cost += lambda_1 * sum(cvxpy.norm2(error[group]) for group in groups)
    cvxpy.Problem(cvxpy.Minimize(cost), [] if groups else [error == 0]).solve(solver=cvxpy.CLARABEL)
    return codes.value, error.value


def assert_optimal_codes(codes, correlations, lambda_2):
    """Check the lasso KKT conditions: |residual correlation| ≤ λ₂, with equality for non-zero codes."""
    assert np.abs(correlations).max() <= lambda_2 + 5e-4
    np.testing.assert_allclose(correlations[codes != 0], lambda_2 * np.sign(codes[codes != 0]), atol=5e-4)


@pytest.mark.parametrize("sample_rows", [sample_isotropic, sample_clustered])
@pytest.mark.parametrize("product_count", [12, 90])
@pytest.mark.parametrize("lambdas", [(LAMBDA_1, LAMBDA_2), (0.1, 0.04)])
def test_alm_matches_convex_solver(sample_rows, product_count, lambdas):
    rng = np.random.default_rng(product_count)
    shop, auxiliary = np.split(sample_rows(rng, product_count + 3, 40), [product_count])
    auxiliary = normalize_rows(add_occlusions(rng, auxiliary, SMALL_GROUPS, [0, 2, 4]))
    solution = solve_alm(Dictionary.from_atoms(shop), auxiliary, SMALL_GROUPS, *lambdas, tolerance=5e-6)
    assert solution.has_converged
    for row, photo in enumerate(auxiliary):
        codes, error = solve_with_cvxpy(shop, photo, SMALL_GROUPS, *lambdas)
        np.testing.assert_allclose(solution.codes[row], codes, atol=2e-3)
        np.testing.assert_allclose(solution.errors[row], error, atol=1e-3)
        np.testing.assert_allclose(solution.reconstruction[row], codes @ shop, atol=1e-3)


@pytest.mark.parametrize("seed", range(25))
def test_alm_satisfies_optimality_conditions(seed):
    rng = np.random.default_rng(seed)
    groups = make_groups(*rng.integers(2, 30, rng.integers(1, 6)))
    product_count = rng.integers(1, 150)
    lambda_1, lambda_2 = rng.uniform(0.05, 0.3), rng.uniform(0.005, 0.05)
    sample_rows = sample_clustered if seed % 2 else sample_isotropic
    shop, auxiliary = np.split(sample_rows(rng, product_count + 5, groups[-1].stop), [product_count])
    shop[-1] = shop[0]  # Catalogues contain duplicate photos.

    solution = solve_alm(
        Dictionary.from_atoms(shop), auxiliary, groups, lambda_1, lambda_2, max_iterations=5000
    )

    residual = auxiliary - solution.codes @ shop - solution.errors
    assert_optimal_codes(solution.codes, residual @ shop.T, lambda_2)
    for group in groups:
        assert norm(residual[:, group], axis=1).max() <= lambda_1 + 5e-4
        is_active = solution.errors[:, group].any(axis=1)
        expected = lambda_1 * normalize_rows(solution.errors[is_active, group])
        np.testing.assert_allclose(residual[is_active, group], expected, atol=5e-4)


@pytest.mark.parametrize("sample_rows", [sample_isotropic, sample_clustered])
def test_alm_recovers_true_support_and_occluded_blocks(sample_rows):
    rng = np.random.default_rng(0)
    shop = sample_rows(rng, 300, 352)
    true_codes = np.zeros((12, 300), np.float32)
    for row in true_codes:
        row[rng.choice(300, 3, replace=False)] = rng.uniform(0.3, 0.5, 3)
    blocks = rng.integers(4, size=12)
    auxiliary = add_occlusions(rng, true_codes @ shop, PART_GROUPS, blocks)

    codes = solve_alm(Dictionary.from_atoms(shop), auxiliary, PART_GROUPS).codes
    reconstruction = reconstruct_auxiliary(shop, auxiliary, PART_GROUPS)
    errors = shrink_groups(auxiliary - reconstruction, PART_GROUPS, LAMBDA_1)
    reconstruction_without_error = reconstruct_auxiliary(shop, auxiliary, PART_GROUPS, lambda_1=10)

    np.testing.assert_array_equal(np.abs(codes) > 0.1, true_codes > 0)
    np.testing.assert_array_equal(
        np.stack([norm(errors[:, group], axis=1) > 0 for group in PART_GROUPS], axis=1),
        np.eye(5, dtype=bool)[blocks],
    )
    assert (
        norm(reconstruction - true_codes @ shop) < norm(reconstruction_without_error - true_codes @ shop) / 2
    )


def test_alm_reports_non_convergence():
    shop, auxiliary = np.split(sample_clustered(np.random.default_rng(0), 50, 40), [45])
    solution = solve_alm(Dictionary.from_atoms(shop), auxiliary, SMALL_GROUPS, max_iterations=3)
    assert (solution.iteration_count, solution.has_converged) == (3, False)


def test_default_iteration_limit_is_near_optimum():
    shop, auxiliary = np.split(sample_clustered(np.random.default_rng(0), 1510, 352), [1500])
    optimum = solve_alm(Dictionary.from_atoms(shop), auxiliary, PART_GROUPS, tolerance=1e-4)
    assert optimum.has_converged
    assert (
        norm(reconstruct_auxiliary(shop, auxiliary, PART_GROUPS) - optimum.reconstruction, axis=1).max()
        < 0.02
    )


def test_reconstruction_ignores_zero_rows():
    shop, auxiliary = np.split(sample_clustered(np.random.default_rng(0), 360, 40), [60])
    expected = reconstruct_auxiliary(shop, auxiliary, SMALL_GROUPS)
    is_visible = np.arange(300) % 3 > 0
    shop_with_zero_rows = np.insert(shop, [0, 7, 7, 60], 0, axis=0)

    reconstruction = reconstruct_auxiliary(
        shop_with_zero_rows.astype(np.float16), auxiliary * is_visible[:, None], SMALL_GROUPS
    )

    assert not reconstruction[~is_visible].any()
    np.testing.assert_allclose(reconstruction[is_visible], expected[is_visible], atol=2e-3)


@pytest.mark.parametrize(("product_count", "photo_count"), [(0, 3), (5, 3), (5, 0)])
def test_reconstruction_is_zero_without_atoms(product_count, photo_count):
    auxiliary = sample_isotropic(np.random.default_rng(0), photo_count, 40)
    reconstruction = reconstruct_auxiliary(np.zeros((product_count, 40), np.float32), auxiliary, SMALL_GROUPS)
    np.testing.assert_array_equal(reconstruction, np.zeros((photo_count, 40), np.float32), strict=True)


def make_queries_and_atoms(sample_rows, seed, part_count, atom_count):
    rows = sample_rows(np.random.default_rng(seed), part_count * (atom_count + 1), 352)
    rows = rows.reshape(part_count, atom_count + 1, 352)
    return rows[:, 0], rows[:, 1:]


@pytest.mark.parametrize("sample_rows", [sample_isotropic, sample_clustered])
@pytest.mark.parametrize("lambda_2", [LAMBDA_2, 0.05])
def test_sparse_codes_match_convex_solver(sample_rows, lambda_2):
    queries, atoms = make_queries_and_atoms(sample_rows, 0, part_count=2, atom_count=40)
    codes = compute_sparse_codes(queries, atoms, lambda_2)
    converged_codes = compute_sparse_codes(queries, atoms, lambda_2, iteration_count=200)
    assert codes.dtype == np.float32
    for part in range(2):
        expected, _ = solve_with_cvxpy(atoms[part], queries[part], [], 0, lambda_2)
        np.testing.assert_allclose(codes[part], expected, atol=0.01)
        np.testing.assert_allclose(converged_codes[part], expected, atol=2e-4)


@pytest.mark.parametrize("seed", range(10))
def test_sparse_codes_satisfy_optimality_conditions(seed):
    queries, atoms = make_queries_and_atoms(sample_clustered, seed, part_count=20, atom_count=1 + 5 * seed)
    atoms[:, -1] = atoms[:, 0]
    codes = compute_sparse_codes(queries, atoms, iteration_count=200)
    assert_optimal_codes(codes, np.matvec(atoms, queries - np.vecmat(codes, atoms)), LAMBDA_2)


def test_query_equal_to_atom_has_one_hot_code():
    _, atoms = make_queries_and_atoms(sample_clustered, 0, part_count=5, atom_count=32)
    np.testing.assert_allclose(
        compute_sparse_codes(atoms[:, 7], atoms), [(1 - LAMBDA_2) * np.eye(32)[7]] * 5, atol=0.01
    )


def test_zero_rows_get_zero_codes():
    queries, atoms = make_queries_and_atoms(sample_clustered, 0, part_count=3, atom_count=32)
    queries[0], atoms[1], atoms[2, 20:] = 0, 0, 0
    codes = compute_sparse_codes(queries, atoms)
    assert not codes[:2].any()
    assert not codes[2, 20:].any()
    np.testing.assert_allclose(codes[2:, :20], compute_sparse_codes(queries[2:], atoms[2:, :20]), atol=1e-3)


def test_sparse_codes_are_empty_without_atoms():
    assert compute_sparse_codes(
        *make_queries_and_atoms(sample_isotropic, 0, part_count=3, atom_count=0)
    ).shape == (3, 0)


def test_solvers_reject_zero_lambda():
    queries, atoms = make_queries_and_atoms(sample_isotropic, 0, part_count=1, atom_count=4)
    with pytest.raises(ValueError, match=r"lambda_2 \(0\) must be positive"):
        compute_sparse_codes(queries, atoms, lambda_2=0)
    with pytest.raises(ValueError, match=r"lambda_1 \(0\) must be positive"):
        reconstruct_auxiliary(atoms[0], queries, PART_GROUPS, lambda_1=0)
