"""Fill in a generated low-rank matrix from a few noisy entries.

minimise  sum over the seen entries (x - observed)^2 / 2  +  alpha * (sum of the singular values of x)
"""

import click
import numpy as np

import proxframe as pf


@click.command(help=__doc__)
@click.option("--rows", default=100, type=click.IntRange(2, 5000))
@click.option("--columns", default=80, type=click.IntRange(2, 5000))
@click.option("--rank", default=3, type=click.IntRange(1, 5000))
@click.option("--seen", default=0.35, type=click.FloatRange(0, 1, True, True), help="The share of entries observed.")
@click.option("--alpha", default=1.0, help="The weight of the nuclear norm.")
def main(rows, columns, rank, seen, alpha):
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(rows, rank)) @ rng.normal(size=(rank, columns))
    known = rng.random(truth.shape) < seen
    observed = known * (truth + 0.05 * rng.normal(size=truth.shape))

    def misfit(x):
        residual = known * x - observed
        return 0.5 * np.sum(residual**2), residual

    result = pf.minimize(misfit, np.zeros_like(truth), prox=f"nuclear-norm:{alpha}")
    error = np.linalg.norm((result.x - truth)[~known]) / np.linalg.norm(truth[~known])
    print(f"{result.status} after {result.iterations} iterations, objective {result.objective:.8g}")
    print(f"rank {np.linalg.matrix_rank(result.x, 1e-8)}, relative error on the hidden entries {error:.3f}")


if __name__ == "__main__":
    main()
