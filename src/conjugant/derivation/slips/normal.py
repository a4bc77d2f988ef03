"""Slips in combining a normal prior with a normal likelihood, by weights or by a gain."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.linalg import inv

from conjugant.core.arrays import Array


@dataclass(frozen=True)
class Update:
    """The prior's and the data's shares of a precision and a shift, as stacks of matrices."""

    prior: Array
    prior_shift: Array
    data: Array
    data_shift: Array

    @property
    def covariance(self) -> Array:
        return inv(self.prior + self.data)

    @property
    def start(self) -> Array:
        """The prior mean."""
        return np.linalg.solve(self.prior, self.prior_shift)

    @property
    def estimate(self) -> Array:
        """The mean by the data alone."""
        return np.linalg.solve(self.data, self.data_shift)

    def step(self, sign: int = -1) -> Array:
        """The gain times the innovation."""
        return np.asarray(self.covariance @ (self.data_shift + sign * self.data @ self.start))

    @property
    def reduction(self) -> Array:
        """What the data take off the prior covariance: K H P, for a gain K."""
        return np.asarray(inv(self.prior) - self.covariance)


MEANS: dict[str, Callable[[Update], Array]] = {
    "is the precision-weighted sum, not divided by the precision": lambda u: (
        u.prior_shift + u.data_shift
    ),
    "is multiplied by the precision, not by its inverse": lambda u: (
        (u.prior + u.data) @ (u.prior_shift + u.data_shift)
    ),
    "has the weights of the prior mean and of the data exchanged": lambda u: (
        u.covariance @ (u.prior @ u.estimate + u.data @ u.start)
    ),
    "is the plain average of the prior mean and the data's estimate, without weights": lambda u: (
        (u.start + u.estimate) / 2
    ),
    "gives the prior mean its full weight: the gain is applied to the data, not to their "
    "distance from the prior's prediction": lambda u: u.start + u.step(0),
    "has the wrong sign on the correction to the prior mean": lambda u: u.start - u.step(),
    "adds the prior's prediction to the data, where it should be subtracted": lambda u: (
        u.start + u.step(1)
    ),
    "is the correction alone, without the prior mean added back": Update.step,
    "has a gain that divides by the noise alone, without the prior's variance": lambda u: (
        u.start + np.linalg.solve(u.prior, u.data_shift - u.data @ u.start)
    ),
    "has a gain that leaves out the noise": lambda u: (
        u.start + np.linalg.solve(u.prior, _noiseless(u, u.data_shift - u.data @ u.start))
    ),
}
"""What is done, and the mean that it gives."""

COVARIANCES: dict[str, Callable[[Update], Array]] = {
    "adds the prior's and the data's variances, where their precisions add": lambda u: (
        inv(u.prior) + inv(u.data)
    ),
    "adds to the prior's what the data should take off it": lambda u: inv(u.prior) + u.reduction,
    "is what the data take off the prior's, not what is left": lambda u: u.reduction,
    "is (I - K H) P (I - K H)ᵀ for the gain K, without the noise's term K R Kᵀ": lambda u: (
        u.covariance @ u.prior @ u.covariance
    ),
    "is that of the estimate under repeated sampling, K R Kᵀ for the gain K": lambda u: (
        u.covariance @ u.data @ u.covariance
    ),
    "is I - K H for the gain K, not multiplied by the prior's": lambda u: u.covariance @ u.prior,
    "has the noise's variance added, as a prediction's would": lambda u: u.covariance + inv(u.data),
}


def _noiseless(u: Update, innovation: Array) -> Array:
    """Hᵀ (H P Hᵀ)⁻¹ r, from Hᵀ R⁻¹ r. The noise R cancels where H has independent rows."""
    return np.asarray(u.data @ np.linalg.pinv(u.data @ inv(u.prior) @ u.data, 1e-10) @ innovation)
