"""Wrong algebra against a right model. `{slip: wrong}.get(slip, right)` plants each one."""

import numpy as np
import pymc as pm
from planted_errors.planted import SEED, plant
from planted_errors.problems import (  # fmt: skip
    S_N,
    M,
    N,
    V,
    X,
    a,
    a0,
    alpha,
    b,
    b0,
    beta,
    m,
    m0,
    m_N,
    ridge,
    y,
)
from scipy import stats
from scipy.special import expit, gammaln

import conjugant as cj

inv = np.linalg.inv


def known_noise(slip):
    with pm.Model() as model:
        pm.Normal("y", X @ pm.Normal("w", m0, tau=alpha), tau=beta, observed=y)

    def posterior(alpha=alpha, beta=beta, m0=m0, rows=N):
        cov = inv(alpha * np.eye(M) + beta * X[:rows].T @ X[:rows])
        return cov @ (alpha * m0 + beta * X[:rows].T @ y[:rows]), cov

    mean, cov = {
        "Precision given as the covariance": (m_N, inv(S_N)),
        "Noise variance in place of its precision": posterior(beta=1 / beta),
        "Prior mean dropped": posterior(m0=0),
        "Prior counted twice in a sequential update (lectures)": posterior(alpha=2 * alpha),
        "Likelihood dropped": posterior(beta=0),
        "Prior dropped": posterior(alpha=0),
        "Last row left out": posterior(rows=N - 1),
        "Correlations ignored": (m_N, np.diag(np.diag(S_N))),
        "Covariance too large by one part in 1e8": (m_N, S_N * (1 + 1e-8)),
    }.get(slip, (m_N, S_N))
    return cj.verify(model, {"w": stats.multivariate_normal(mean, cov)}, mcmc=False, seed=SEED)


def normal_gamma_model():
    with pm.Model() as model:
        noise = pm.Gamma("noise", a0, b0)
        pm.Normal("y", X @ pm.Normal("w", m0, tau=ridge * noise), tau=noise, observed=y)
    return model


def unknown_noise(slip):
    shape, scale = {
        "N for N/2 in the shape": (a0 + N, 1 / b),
        "Weights counted in the marginal shape": (a + M / 2, 1 / b),
        "Rate given as a scale": (a, b),
        "Prior term left out of the rate": (a, 1 / (b0 + np.sum((y - X @ m) ** 2) / 2)),
    }.get(slip, (a, 1 / b))
    power = {"Covariance multiplied by the noise precision": 1, "Noise left out of V": 0}
    claim = {
        "noise": stats.gamma(shape, scale=scale),
        "w": lambda noise: stats.multivariate_normal(m, V * noise ** power.get(slip, -1)),
    }
    evidence = np.linalg.slogdet(ridge * V)[1] / 2 + a0 * np.log(b0) - a * np.log(b)
    evidence += gammaln(a) - gammaln(a0)
    if slip != "Likelihood's normaliser omitted from the evidence (lectures)":
        evidence -= N / 2 * np.log(2 * np.pi)
    return cj.verify(normal_gamma_model(), claim, evidence, mcmc=False, seed=SEED)


def noise_step(slip):
    shape = a if slip == "Weights left out of a Gibbs step's shape" else a + M / 2

    def step(w):
        squares = np.sum((y - X @ w) ** 2) + ridge * np.sum((w - m0) ** 2)
        return stats.gamma(shape, scale=1 / (b0 + squares / 2))

    return cj.verify(normal_gamma_model(), {"noise": step}, mcmc=False, seed=SEED)


def normal_mean(slip):
    """A flat prior, so that the posterior of the mean is N(average, variance / N)."""
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("mu"), 0.4, observed=y)
    sd = 0.4 / np.sqrt(N)
    claim = {
        "Variance given as an sd": stats.norm(y.mean(), sd**2),
        "Support cut at six sds": stats.truncnorm(-6, 6, y.mean(), sd),
        "Student tails for normal ones": stats.t(200, y.mean(), sd),
    }.get(slip, stats.norm(y.mean(), sd))
    return cj.verify(model, {"mu": claim}, mcmc=False, seed=SEED)


def student_marginal(slip):
    with pm.Model() as model:
        noise = pm.Gamma("noise", a0, b0)
        pm.Normal("y", pm.Flat("mu"), tau=noise, observed=y)
    dof = 2 * a0 + N - 1
    scale = np.sqrt((2 * b0 + N * y.var()) / dof / N)
    marginal = {
        "Student sd given as its scale": stats.t(dof, y.mean(), scale * np.sqrt(dof / (dof - 2))),
        "One degree of freedom too many": stats.t(dof + 1, y.mean(), scale),
    }.get(slip, stats.t(dof, y.mean(), scale))
    claim = {
        "mu": marginal,
        "noise": lambda mu: stats.gamma(a, scale=1 / (b0 + np.sum((y - mu) ** 2) / 2)),
    }
    return cj.verify(model, claim, mcmc=False, seed=SEED)


def change_of_variable(slip):
    """The derivation is in the log of the variable, where the prior is normal."""
    with pm.Model() as model:
        pm.Normal("y", pm.math.log(pm.LogNormal("theta", 0, 1)), 1, observed=y)
    in_logs, jacobians = stats.norm(y.sum() / (N + 1), (N + 1) ** -0.5), 0 if slip else 1
    claim = {"theta": lambda theta: in_logs.logpdf(np.log(theta)) - jacobians * np.log(theta)}
    return cj.verify(model, claim, mcmc=False, seed=SEED)


def successes(slip):
    with pm.Model() as model:
        pm.Binomial("k", 30, pm.Beta("p", 2, 3), observed=21)
    claim = {"p": stats.beta(2 + 21, 3 + (30 if slip else 30 - 21))}
    return cj.verify(model, claim, mcmc=False, seed=SEED)


def categories(slip):
    counts, prior = np.array([12, 5, 1, 8]), np.full(4, 0.5)
    with pm.Model() as model:
        pm.Multinomial("counts", counts.sum(), pm.Dirichlet("p", prior), observed=counts)
    claim = {"p": stats.dirichlet(prior + counts - bool(slip))}
    return cj.verify(model, claim, mcmc=False, seed=SEED)


def precision_matrix(slip):
    rows = X[:, 1:] - 1
    with pm.Model() as model:
        precision = pm.Wishart("precision", nu=4, V=np.eye(2))
        pm.MvNormal("rows", np.zeros(2), tau=precision, observed=rows)
    scatter = np.eye(2) + rows.T @ rows
    claim = {"precision": stats.wishart(4 + N, scatter if slip else inv(scatter))}
    return cj.verify(model, claim, mcmc=False, seed=SEED)


def labels(slip):
    with pm.Model() as model:
        pm.Normal("y", pm.Bernoulli("z", 0.2, shape=N), 1, observed=y)
    log_odds = y - 0.5 + (0 if slip else np.log(0.2 / 0.8))
    return cj.verify(model, {"z": stats.bernoulli(expit(log_odds))}, mcmc=False, seed=SEED)


def tanh_basis(slip):
    x = X[:, 1:2] - 1
    with pm.Model() as model:
        pm.Normal("y", np.tanh(x) @ pm.Normal("w", shape=1), 1, observed=y)
    column = 2 * expit(x[:, 0] * (1 if slip else 2)) - 1
    variance = 1 / (1 + column @ column)
    claim = {"w": stats.norm(variance * column @ y, np.sqrt(variance))}
    return cj.verify(model, claim, mcmc=False, seed=SEED)


def prediction(slip):
    """One new target far out, where the weights' uncertainty matters, and three fitted values."""
    row, rows = np.array([1.0, 2.2, 4.84]), X[:M]
    with pm.Model() as model:
        w = pm.Normal("w", m0, tau=alpha)
        pm.Normal("y", X @ w, tau=beta, observed=y)
        pm.Normal("new", row @ w, tau=beta)
        pm.Deterministic("fitted", rows @ w)
    latent = row @ S_N @ row
    variance = {
        "Noise left out of the predictive": latent,
        "Plug-in predictive, without the weights' variance": 1 / beta,
        "Noise precision added as a variance (lectures)": latent + beta,
    }.get(slip, latent + 1 / beta)
    summed = rows.T if slip == "Rows summed in place of columns (lectures)" else rows
    predictive = {
        "new": stats.norm(row @ m_N, np.sqrt(variance)),
        "fitted": stats.norm(summed @ m_N, np.sqrt(np.diag(rows @ S_N @ rows.T))),
    }
    claim = {"w": stats.multivariate_normal(m_N, S_N)}
    return cj.verify(model, claim, predictive=predictive, mcmc=False, seed=SEED)


def student_prediction(slip):
    with pm.Model() as model:
        noise = pm.Gamma("noise", 2, 1)
        pm.Normal("y", 0, tau=noise, observed=y[:2])
        pm.Normal("new", 0, tau=noise)
    rate = 1 + y[:2] @ y[:2] / 2
    scale = np.sqrt(rate / 3)
    predictive = {"new": stats.norm(0, scale) if slip else stats.t(6, 0, scale)}
    claim = {"noise": stats.gamma(3, scale=1 / rate)}
    return cj.verify(model, claim, predictive=predictive, mcmc=False, seed=SEED)


def equivalent_kernel(slip):
    """With a bias alone, one row and unit precisions, the kernel sums to 1/2."""
    with pm.Model() as model:
        w = pm.Normal("w")
        pm.Normal("t", w, 1, observed=3.0)
        pm.Normal("new", w, 1)
    predictive = {"new": stats.norm(3.0 * (1 if slip else 0.5), np.sqrt(1.5))}
    claim = {"w": stats.norm(1.5, np.sqrt(0.5))}
    return cj.verify(model, claim, predictive=predictive, mcmc=False, seed=SEED)


def ridge_mode(slip):
    with pm.Model() as model:
        pm.Normal("t", pm.Normal("w"), 1, observed=3.0)
    w, sign = 0.0, -1 if slip == "Wrong sign in the descent step (lectures)" else 1
    for _ in range(50):
        w += sign * 0.25 * ((3.0 - w) - w)
    # Without the square, (t - w) / 2 + w² / 2 is least at 1/2.
    w = 0.5 if slip == "Residuals not squared in the MAP cost (lectures)" else w
    return cj.verify(model, mode={"w": w}, mcmc=False, seed=SEED)


def lasso_mode(slip):
    with pm.Model() as model:
        pm.Normal("t", pm.Laplace("w", 0, 1), tau=4, observed=1.0)
    penalty = (1 if slip else 2) / 4
    return cj.verify(model, mode={"w": 1 - penalty / 2}, mcmc=False, seed=SEED)


def noise_mode(slip):
    residuals = y.reshape(-1, 2)
    with pm.Model() as model:
        pm.Normal("residuals", 0, pm.HalfFlat("sigma"), observed=residuals)
    divisor = {
        "Outputs not counted in the ML noise (lectures)": len(residuals),
        "Mode taken in log coordinates": residuals.size - 1,
    }.get(slip, residuals.size)
    mode = {"sigma": np.sqrt(np.sum(residuals**2) / divisor)}
    return cj.verify(model, mode=mode, mcmc=False, seed=SEED)


IDENTITY, PREDICTIVE, MODE = "identity", "predictive", "mode"
# fmt: off
_SLIPS = {
    known_noise: {
        "Precision given as the covariance": (IDENTITY, "w", "scale", "the inverse of the right"),
        "Noise variance in place of its precision": (IDENTITY, "w", "scale", "1/beta in place"),
        "Prior mean dropped": (IDENTITY, "w", "location", "leaves out alpha m0"),
        "Prior counted twice in a sequential update (lectures)":
            (IDENTITY, "w", "scale", "counts the prior of w twice"),
        "Likelihood dropped": (IDENTITY, "w", "scale", "without the likelihood of y"),
        "Prior dropped": (IDENTITY, "w", "scale", "without the prior of w"),
        "Last row left out": (IDENTITY, "w", "location", "leaves out the last"),
        "Correlations ignored": (IDENTITY, "w", "correlation"),
        "Covariance too large by one part in 1e8": (IDENTITY, "w", "scale", "1.00000001"),
    },
    unknown_noise: {
        "N for N/2 in the shape": (IDENTITY, "noise", "shape", "twice N/2"),
        "Weights counted in the marginal shape":
            (IDENTITY, "noise", "shape", "M/2"),
        "Rate given as a scale": (IDENTITY, "noise", "scale", "a rate and a scale are confused"),
        "Prior term left out of the rate": (IDENTITY, "noise", "scale", f"should be {b:.4g}"),
        "Covariance multiplied by the noise precision":
            (IDENTITY, "w", "scale", "(a reciprocal)"),
        "Noise left out of V": (IDENTITY, "w", "scale", "factor is missing"),
        "Likelihood's normaliser omitted from the evidence (lectures)":
            (IDENTITY, "log evidence", "constant", "ln(2 pi) times half the number of obs"),
    },
    noise_step: {
        "Weights left out of a Gibbs step's shape":
            (IDENTITY, "noise", "shape", "M/2"),
    },
    normal_mean: {
        "Variance given as an sd": (IDENTITY, "mu", "scale", "an sd and a variance are confused"),
        "Support cut at six sds": (IDENTITY, "mu", "support", "too small"),
        "Student tails for normal ones": (IDENTITY, "mu", "shape"),
    },
    student_marginal: {
        "Student sd given as its scale": (IDENTITY, "mu", "scale", "factor of 1.069"),
        "One degree of freedom too many": (IDENTITY, "mu", "shape", "should be 16.0, not 17.0"),
    },
    change_of_variable: {"Jacobian missing": (IDENTITY, "theta", "location", "Jacobian")},
    successes: {"Trials for failures": (IDENTITY, "p", "shape", "should be 12.0, not 33.0")},
    categories: {"Exponents given as concentrations": (IDENTITY, "p", "shape", "too small by 1")},
    precision_matrix: {
        "Wishart scale not inverted": (IDENTITY, "precision", "scale", "the inverse of the right"),
    },
    labels: {
        "Class weights left out of responsibilities":
            (IDENTITY, "z", "location", "from the prior of z"),
    },
    tanh_basis: {"tanh(a) written as 2 sigmoid(a) - 1 (lectures)": (IDENTITY, "w", "scale")},
    prediction: {
        "Noise left out of the predictive": (PREDICTIVE, "new", "scale", "too narrow"),
        "Plug-in predictive, without the weights' variance":
            (PREDICTIVE, "new", "scale", "too narrow"),
        "Noise precision added as a variance (lectures)": (PREDICTIVE, "new", "scale", "too wide"),
        "Rows summed in place of columns (lectures)": (PREDICTIVE, "fitted", "location"),
    },
    student_prediction: {"Student scale used as an sd": (PREDICTIVE, "new", "scale", "too narrow")},
    equivalent_kernel: {
        "Equivalent kernel taken to sum to one (lectures)":
            (PREDICTIVE, "new", "location", "too high"),
    },
    ridge_mode: {
        "Wrong sign in the descent step (lectures)": (MODE, "w", "location", "should be 1.5"),
        "Residuals not squared in the MAP cost (lectures)": (MODE, "w", "location", "1.5, not 0.5"),
    },
    lasso_mode: {"Lasso penalty halved": (MODE, "w", "location", "0.75, not 0.875")},
    noise_mode: {
        "Outputs not counted in the ML noise (lectures)":
            (MODE, "sigma", "location", f"should be {np.sqrt(np.mean(y**2)):.4g}"),
        "Mode taken in log coordinates": (MODE, "sigma", "location", "Jacobian"),
    },
}
# fmt: on
PLANTED = [error for problem, slips in _SLIPS.items() for error in plant("formula", problem, slips)]
