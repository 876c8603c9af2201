"""Deblur a generated image with isotropic total variation.

minimise  |blur(x) - observed|^2 / 2  +  alpha * sum over pixels |gradient of x|_2,   with 0 <= x <= 1
"""

import click
import numpy as np
from scipy import ndimage, sparse

import proxframe as pf


def shapes(side):
    """A rectangle, a disc and a thin bar on a dark ground."""
    down, across = np.mgrid[:side, :side] / side
    image = np.full((side, side), 0.1)
    image[(abs(down - 0.3) < 0.18) & (abs(across - 0.3) < 0.2)] = 0.6
    image[np.hypot(down - 0.62, across - 0.65) < 0.22] = 0.9
    image[(abs(down - 0.8) < 0.04) & (abs(across - 0.22) < 0.14)] = 1.0
    return image


def blur(image):
    """A symmetric kernel with mirrored edges, so it is its own adjoint."""
    return ndimage.gaussian_filter(image, 1.5, mode="reflect")


def image_gradient(side):
    """Each pixel's two differences, in neighbouring rows, so that `l21:groups=2` takes their length."""
    steps = sparse.diags([np.append(-np.ones(side - 1), 0), np.ones(side - 1)], [0, 1])
    down, across = sparse.kron(steps, sparse.eye(side)), sparse.kron(sparse.eye(side), steps)
    return (sparse.kron(down, [[1], [0]]) + sparse.kron(across, [[0], [1]])).tocsr()


def decibels(image, truth):
    return -10 * np.log10(np.mean((image - truth) ** 2))


@click.command(help=__doc__)
@click.option("--side", default=64, type=click.IntRange(8, 1024), help="Pixels along an edge.")
@click.option("--alpha", default=0.003, help="The weight of the total variation.")
@click.option("--tol", default=1e-4)
@click.option("--plot", type=click.Path(dir_okay=False), help="Save the three images to this file.")
def main(side, alpha, tol, plot):
    truth = shapes(side)
    observed = blur(truth) + 0.02 * np.random.default_rng(0).normal(size=truth.shape)

    def misfit(x):
        residual = blur(x) - observed
        return 0.5 * np.sum(residual**2), blur(residual)

    variation = f"l21:{alpha},groups=2", image_gradient(side)
    result = pf.minimize(misfit, observed, prox="box:lower=0,upper=1", composite=variation, tol=tol)
    print(f"{result.status} after {result.iterations} iterations, objective {result.objective:.8g}")
    print(f"peak signal to noise: {decibels(observed, truth):.1f} dB before, {decibels(result.x, truth):.1f} dB after")
    if plot:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(9, 3.3), layout="constrained")
        images = {"original": truth, "observed": observed, "restored": result.x}
        for axes, (title, image) in zip(figure.subplots(1, 3), images.items(), strict=True):
            axes.imshow(image, cmap="gray", vmin=0, vmax=1)
            axes.set(title=title, xticks=[], yticks=[])
        figure.savefig(plot)


if __name__ == "__main__":
    main()
