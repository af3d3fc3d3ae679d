"""Compare the recommender with a popularity baseline, on a simulated click log.

python -m benchmarks.recommendations [--products 2000] [--shoppers 20000] [--noise 0.3] [--skew 0.8]

Each product has one style and a Zipf-distributed popularity. A shopper prefers two styles and clicks two to
eight of their products, weighted by popularity; noise clicks follow popularity alone. The metric is the hit
rate: how often a new shopper's next click is among the ten recommendations for the previous one. It shows
that the model recovers the simulated preferences, not how real shoppers behave.
"""

import json
import time

import click
import numpy as np

from s2s_engine.learning.recommender import (
    Interactions,
    add_fallback,
    build_popularity_baseline,
    compute_hit_rate,
    fit_recommender,
)

PRODUCTS_PER_STYLE = 40
TEST_SHOPPER_COUNT = 3000


def simulate_sessions(
    product_count: int, shopper_count: int, noise_rate: float, zipf_exponent: float, rng: np.random.Generator
) -> list[list[int]]:
    """Return the clicked product indices of each shopper."""
    popularity = rng.permutation(np.arange(1, product_count + 1) ** -zipf_exponent)
    popularity /= popularity.sum()
    styles = rng.integers(product_count // PRODUCTS_PER_STYLE, size=product_count)
    sessions = []
    for preferred_styles in rng.choice(styles, (shopper_count, 2), p=popularity):
        preference = popularity * np.isin(styles, preferred_styles)
        probabilities = (1 - noise_rate) * preference / preference.sum() + noise_rate * popularity
        sessions.append(
            rng.choice(product_count, rng.integers(2, 9), replace=False, p=probabilities).tolist()
        )
    return sessions


@click.command(help=__doc__)
@click.option("--products", "product_count", default=2000, show_default=True)
@click.option("--shoppers", "shopper_count", default=20_000, show_default=True)
@click.option("--noise", "noise_rate", default=0.3, show_default=True, help="Fraction of noise clicks.")
@click.option("--skew", "zipf_exponent", default=0.8, show_default=True, help="Zipf exponent of popularity.")
def main(product_count: int, shopper_count: int, noise_rate: float, zipf_exponent: float) -> None:
    rng = np.random.default_rng(0)
    sessions = simulate_sessions(
        product_count, TEST_SHOPPER_COUNT + shopper_count, noise_rate, zipf_exponent, rng
    )
    test_pairs = [(session[0], session[1]) for session in sessions[:TEST_SHOPPER_COUNT]]
    for training_size in shopper_count // 100, shopper_count // 10, shopper_count:
        rows = [
            (shopper_id, shopper_id, product_id)  # Every shopper is a separate click source.
            for shopper_id, session in enumerate(sessions[TEST_SHOPPER_COUNT:][:training_size])
            for product_id in session
        ]
        interactions, start_time = Interactions(*np.array(rows).T), time.perf_counter()
        model = fit_recommender(interactions)
        fit_seconds = time.perf_counter() - start_time
        baseline = build_popularity_baseline(interactions)
        recommenders = {
            "factors": model.recommend_products if model else None,
            "factors with popularity fallback": add_fallback(model.recommend_products, baseline)
            if model
            else None,
            "popularity": baseline,
        }
        hit_rates = {
            name: round(compute_hit_rate(recommend, test_pairs), 3) if recommend else None
            for name, recommend in recommenders.items()
        }
        metrics = {
            "shoppers": training_size,
            "clicks": len(rows),
            **hit_rates,
            "fit_s": round(fit_seconds, 2),
        }
        click.echo(json.dumps(metrics))


if __name__ == "__main__":
    main()
