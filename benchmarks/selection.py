"""The variants that choose among columns or kernels, against what a user would run instead."""

import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd
from fit_command import fit_command
from harness import Row, calls, run, show
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model import ARDRegression

import conjugant as cj


def relevance(rows: int, columns: int, target: float | None) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((rows, columns))
    targets = inputs[:, :10] @ rng.standard_normal(10) + rng.standard_normal(rows)
    design = np.column_stack([np.ones(rows), inputs])

    def ours() -> cj.Fit:
        return cj.fit(cj.ARD(), cj.Data(design, targets))

    def theirs() -> ARDRegression:
        return ARDRegression().fit(inputs, targets)

    peer = theirs()
    held = cj.Gaussian(prior_precision=np.r_[0, peer.lambda_], noise_precision=peer.alpha_)
    assert ours().log_evidence >= cj.fit(held, cj.Data(design, targets)).log_evidence
    yield Row(f"ARD, {rows:,} × {columns}", "ARDRegression", *calls(ours, theirs), target)
    frame = pd.DataFrame(inputs).add_prefix("x").assign(y=targets)
    script = (
        "from sklearn.linear_model import ARDRegression\n"
        "print(ARDRegression().fit(frame.drop(columns='y'), frame.y).coef_)"
    )
    yield fit_command(frame, ["y ~ .", "--variant", "ard"], "scikit-learn", script)


def averaging(rows: int, columns: int, sampled: int = 512) -> Row:
    """The loop is timed on a sample of the models."""
    rng = np.random.default_rng(0)
    design = np.column_stack([np.ones(rows), rng.standard_normal((rows, columns))])
    targets = design[:, :4].sum(axis=1) + rng.standard_normal(rows)
    subsets = np.column_stack([np.ones(sampled), rng.integers(2, size=(sampled, columns))]) > 0

    def ours() -> cj.Fit:
        return cj.fit(cj.ModelAverage(), cj.Data(design, targets))

    def loop() -> list[float]:
        return [cj.fit(cj.GPrior(), cj.Data(design[:, s], targets)).log_evidence for s in subsets]

    whole, part = calls(ours, loop)
    work = f"Averaging {2**columns:,} models"
    return Row(work, "A loop of `cj.fit`", whole, part.per(sampled / 2**columns), target=300)


def most_terms() -> Row:
    """In processes of their own, since tracing the memory would slow so long a run."""
    code = (
        "import sys, numpy as np, conjugant as cj\n"
        "values = np.random.default_rng(0).standard_normal((200, int(sys.argv[1]) + 1))\n"
        "data = cj.Data(np.c_[np.ones(200), values[:, 1:]], values[:, :4].sum(axis=1))\n"
        "cj.fit(cj.ModelAverage(), data).inclusion"
    )
    most, fewer = (run([sys.executable, "-c", code, terms])[0] for terms in ("25", "20"))
    assert most.memory < 1.5 * fewer.memory, "Memory must not grow with the 32 times more models."
    return Row(
        "Averaging over 25 terms, start-up included", "20 terms, a 32nd of the models", most, fewer
    )


def kernel_search(rows: int) -> Row:
    """A trend and a season. The peer is given a typical start, with the period left to it too."""
    rng = np.random.default_rng(0)
    x = np.sort(rng.uniform(0, 10, (rows, 1)), axis=0)
    targets = np.sin(x[:, 0] / 2) + np.exp(np.sin(5 * x[:, 0])) / 2 + rng.normal(0, 0.2, rows)
    targets -= targets.mean()
    variant = cj.GaussianProcess(kernel=cj.kernels.SquaredExponential() + cj.kernels.Periodic())
    kernel = 1.0 * kernels.RBF() + 1.0 * kernels.ExpSineSquared() + kernels.WhiteKernel()

    def ours() -> float:
        return cj.fit(variant, cj.Data(x, targets)).log_evidence

    def theirs() -> float:
        peer = GaussianProcessRegressor(kernel, n_restarts_optimizer=5, random_state=0)
        return float(peer.fit(x, targets).log_marginal_likelihood_value_)

    assert ours() >= theirs() - 1e-3  # Our settings are rounded to three digits.
    costs = calls(ours, theirs, repeats=1)
    return Row(f"A sum of kernels, {rows} rows", "scikit-learn, 5 restarts", *costs, target=2)


def rows() -> Iterator[Row]:
    yield from relevance(200, 20, None)
    yield from relevance(20_000, 100, 3)
    yield averaging(47, 15)
    yield most_terms()
    yield kernel_search(60)
    yield kernel_search(200)


if __name__ == "__main__":
    show(rows())
