"""Twenty textbook derivations with three slips each, for benchmarks/fresh_slips.py.

A file of slips has a list `CASES` of functions. Each takes a NumPy generator and returns:

- a PyMC model;
- a function from a slip's number to its claim, which is anything that `cj.verify` takes as its
  second argument. Number 0 is the right claim, and the slips count from 1;
- the cause of each slip, as a sentence that is written down before anything runs.

The scorer prints each cause above the diagnosis, and matches no words. A reader labels the pair:

- right cause: it names the slip in any words, or the term that is missing, doubled or misplaced;
- right formula only: it shows the right formula or value, but not the cause;
- discrepancy only: it says that the claim is wrong, or by how much, and no more;
- wrong cause: it asserts a cause that is not the slip.

These slips are model-labelled. They were written without sight of the source, and the diagnosis has
since been developed on them.
"""

import numpy as np
import pymc as pm
from scipy import special, stats

inv = np.linalg.inv


def germination(rng):
    sown = np.array([12, 9, 15, 11, 14])
    grew = rng.binomial(sown, 0.35)
    with pm.Model() as model:
        p = pm.Beta("p", 1.7, 3.4)
        pm.Binomial("grew", sown, p, observed=grew)
    a, b = 1.7 + grew.sum(), 3.4 + (sown - grew).sum()
    claims = [(a, b), (a, 3.4 + sown.sum()), (a - 1, b - 1), (b - 1.7, a + 1.7)]
    causes = [
        "Added the trials, not the failures, to the second parameter.",
        "Read the kernel's exponents as the parameters, so both are one too small.",
        "Swapped successes and failures.",
    ]
    return model, lambda s: {"p": stats.beta(*claims[s])}, causes


def pump_failures(rng):
    hours = rng.uniform(0.6, 4.5, 13)
    y = rng.poisson(1.8 * hours)
    with pm.Model() as model:
        lam = pm.Gamma("lam", 2.3, 0.7)
        pm.Poisson("y", lam * hours, observed=y)
    a, b = 2.3 + y.sum(), 0.7 + hours.sum()
    claims = [(a, 1 / b), (a, 1 / (0.7 + 13)), (a, b), (a, 1 / (1 / 0.7 + hours.sum()))]
    causes = [
        "Added the number of observations to the rate, not the total exposure.",
        "Passed the rate as SciPy's scale.",
        "Took the prior's rate for a scale.",
    ]
    return model, lambda s: {"lam": stats.gamma(claims[s][0], scale=claims[s][1])}, causes


def normal_mean(rng):
    y = rng.normal(4.2, 1.6, 17)
    with pm.Model() as model:
        mu = pm.Normal("mu", 2.9, 2.4)
        pm.Normal("y", mu, 1.6, observed=y)

    def claim(s):
        p0 = 1 / 2.4 if s == 2 else 1 / 2.4**2
        v = 1 / (p0 + 17 / 1.6**2)
        m = v * ((0 if s == 3 else 2.9 * p0) + y.sum() / 1.6**2)
        return {"mu": stats.norm(m, v if s == 1 else v**0.5)}

    causes = [
        "Passed the variance as the standard deviation.",
        "Used the prior's standard deviation as its variance.",
        "Left the prior mean's term out of the posterior mean.",
    ]
    return model, claim, causes


def normal_variance(rng):
    y = rng.normal(1.3, 2.1, 23)
    with pm.Model() as model:
        s2 = pm.InverseGamma("s2", 3.2, 1.9)
        pm.Normal("y", 0.8, pm.math.sqrt(s2), observed=y)

    def claim(s):
        ss = np.sum((y - (y.mean() if s == 3 else 0.8)) ** 2)
        a = 3.2 + (23 if s == 2 else 23 / 2)
        return {"s2": stats.invgamma(a, scale=1.9 + (ss if s == 1 else ss / 2))}

    causes = [
        "Did not halve the sum of squares.",
        "Added n, not n/2, to the shape.",
        "Took the squares about the sample mean, not the known mean.",
    ]
    return model, claim, causes


def censored_lifetimes(rng):
    life = rng.exponential(3.1, 19)
    t, dead = np.minimum(life, 3.7), life < 3.7
    with pm.Model() as model:
        rate = pm.Gamma("rate", 1.4, 2.6)
        pm.Censored("t", pm.Exponential.dist(rate), lower=None, upper=3.7, observed=t)

    def claim(s):
        a = 1.4 + (19 if s == 1 else dead.sum())
        total = {2: t[dead].sum(), 3: t.mean()}.get(s, t.sum())
        return {"rate": stats.gamma(a, scale=1 / (2.6 + total))}

    causes = [
        "Counted the censored units as failures.",
        "Left the censored units' time out of the total time at risk.",
        "Used the mean time, not the total.",
    ]
    return model, claim, causes


def survey(rng):
    alpha = np.array([0.8, 1.9, 2.6, 1.3])
    z = rng.choice(4, 37, p=[0.15, 0.4, 0.2, 0.25])
    with pm.Model() as model:
        theta = pm.Dirichlet("theta", alpha)
        pm.Categorical("z", theta, observed=z)
    n = np.bincount(z, minlength=4)
    claims = [alpha + n, 1 + n, alpha + n / 37, alpha + np.roll(n, 1)]
    causes = [
        "Used a flat prior in place of the model's.",
        "Added the proportions, not the counts.",
        "Shifted the counts by one category, mixing labels from zero and from one.",
    ]
    return model, lambda s: {"theta": stats.dirichlet(claims[s])}, causes


def normal_gamma(rng):
    n, m0, k0 = 14, -0.6, 2.7
    y = rng.normal(1.5, 1.2, n)
    with pm.Model() as model:
        tau = pm.Gamma("tau", 2.2, 1.3)
        mu = pm.Normal("mu", m0, tau=k0 * tau)
        pm.Normal("y", mu, tau=tau, observed=y)

    def claim(s):
        shift = 0 if s == 1 else k0 * n / (k0 + n) * (y.mean() - m0) ** 2
        b = 1.3 + (n * y.var(ddof=int(s == 2)) + shift) / 2
        m, k = (k0 * m0 + y.sum()) / (k0 + n), n if s == 3 else k0 + n
        return {
            "tau": stats.gamma(2.2 + n / 2, scale=1 / b),
            "mu": lambda tau: stats.norm(m, (k * tau) ** -0.5),
        }

    causes = [
        "Dropped the rate's term for the gap between the sample mean and the prior mean.",
        "Multiplied the unbiased sample variance by n, not n - 1.",
        "Left the prior's pseudo-count out of the precision of mu.",
    ]
    return model, claim, causes


def ridge(rng):
    X = rng.normal(size=(26, 3)) + 0.4
    y = X @ [1.1, -0.7, 0.3] + rng.normal(0, 0.65, 26)
    with pm.Model() as model:
        w = pm.Normal("w", 0, 1.8, shape=3)
        pm.Normal("y", X @ w, 0.65, observed=y)

    def claim(s):
        P = X.T @ X / 0.65**2 + np.eye(3) / 1.8**2
        m = inv(P) @ X.T @ y / (1 if s == 1 else 0.65**2)
        V = {2: P, 3: np.diag(np.diag(inv(P)))}.get(s, inv(P))
        return {"w": stats.multivariate_normal(m, V)}

    causes = [
        "Did not divide X'y by the noise variance.",
        "Passed the precision as the covariance.",
        "Kept only the diagonal of the covariance.",
    ]
    return model, claim, causes


def weighted_regression(rng):
    X, sd = rng.normal(size=(16, 2)), rng.uniform(0.4, 2.2, 16)
    y = X @ [0.9, -1.4] + rng.normal(0, sd)
    b0, S0 = np.array([0.4, -0.3]), np.array([[1.7, 0.6], [0.6, 0.9]])
    with pm.Model() as model:
        b = pm.MvNormal("b", b0, cov=S0)
        pm.Normal("y", X @ b, sd, observed=y)

    def claim(s):
        W = np.diag({1: 1 / sd, 3: np.ones(16)}.get(s, sd**-2))
        P0 = S0 if s == 2 else inv(S0)
        V = inv(P0 + X.T @ W @ X)
        return {"b": stats.multivariate_normal(V @ (P0 @ b0 + X.T @ W @ y), V)}

    causes = [
        "Weighted by 1/sd, not 1/variance.",
        "Did not invert the prior covariance.",
        "Forgot the weights, as if the noise variance were one.",
    ]
    return model, claim, causes


def regression_noise_step(rng):
    X = rng.normal(size=(21, 5))
    y = X @ rng.normal(size=5) + rng.normal(0, 0.9, 21)
    with pm.Model() as model:
        s2 = pm.InverseGamma("s2", 2.6, 1.4)
        b = pm.Normal("b", 0, pm.math.sqrt(3.3 * s2), shape=5)
        pm.Normal("y", X @ b, pm.math.sqrt(s2), observed=y)

    def claim(s):
        def step(b):
            penalty = b @ b * {2: 0, 3: 3.3}.get(s, 1 / 3.3)
            a = 2.6 + (21 if s == 1 else 26) / 2
            return stats.invgamma(a, scale=1.4 + (np.sum((y - X @ b) ** 2) + penalty) / 2)

        return {"s2": step}

    causes = [
        "Left the coefficients' p/2 out of the shape.",
        "Left the coefficients' prior term out of the scale.",
        "Multiplied b'b by the prior's variance factor instead of dividing.",
    ]
    return model, claim, causes


def classrooms(rng):
    sizes = np.array([3, 7, 4, 9, 2, 6])
    g = np.repeat(np.arange(6), sizes)
    y = rng.normal(2.0, 1.5, 6)[g] + rng.normal(0, 1.3, 31)
    with pm.Model() as model:
        mu = pm.Normal("mu", 1.2, 3.5)
        t2 = pm.InverseGamma("t2", 2.8, 2.1)
        theta = pm.Normal("theta", mu, pm.math.sqrt(t2), shape=6)
        pm.Normal("y", theta[g], 1.3, observed=y)
    return model, sizes, np.bincount(g, y), y


def group_means_step(rng):
    model, sizes, sums, _ = classrooms(rng)

    def claim(s):
        def step(mu, t2):
            v = 1 / ((31 if s == 1 else sizes) / 1.3**2 + 1 / t2)
            data = sums / sizes if s == 2 else sums
            return stats.norm(v * (data / 1.3**2 + (1.2 if s == 3 else mu) / t2), v**0.5)

        return {"theta": step}

    causes = [
        "Used the total sample size in place of each group's in the precision.",
        "Used each group's mean where its sum belongs.",
        "Shrank towards the hyperprior's mean, not the current mu.",
    ]
    return model, claim, causes


def grand_mean_step(rng):
    model, _, _, y = classrooms(rng)

    def claim(s):
        def step(theta, t2):
            spread = 1.3**2 if s == 1 else t2
            p0 = 0 if s == 2 else 1 / 3.5**2
            v = 1 / (6 / spread + p0)
            centre = y.mean() if s == 3 else theta.mean()
            return stats.norm(v * (6 * centre / spread + 1.2 * p0), v**0.5)

        return {"mu": step}

    causes = [
        "Used the within-group variance in place of the between-group variance.",
        "Ignored the prior on mu.",
        "Used the mean of the data in place of the mean of theta.",
    ]
    return model, claim, causes


def between_variance_step(rng):
    model, *_ = classrooms(rng)

    def claim(s):
        def step(theta, mu):
            a = 2.8 + (31 if s == 1 else 6) / 2
            b = 2.1 + np.sum((theta - (0 if s == 2 else mu)) ** 2) / 2
            return stats.gamma(a, scale=1 / b) if s == 3 else stats.invgamma(a, scale=b)

        return {"t2": step}

    causes = [
        "Counted the observations, not the groups, in the shape.",
        "Did not subtract mu from theta before squaring.",
        "Gave the precision's gamma distribution for the variance.",
    ]
    return model, claim, causes


def poisson_hyperrate_step(rng):
    t = rng.uniform(1, 6, 9)
    y = rng.poisson(t * rng.gamma(1.8, 0.6, 9))
    with pm.Model() as model:
        beta = pm.Gamma("beta", 2.4, 1.1)
        lam = pm.Gamma("lam", 1.8, beta, shape=9)
        pm.Poisson("y", lam * t, observed=y)

    def claim(s):
        a = 2.4 + {1: 9, 2: 1.8}.get(s, 9 * 1.8)
        w = t if s == 3 else 1
        return {"beta": lambda lam: stats.gamma(a, scale=1 / (1.1 + np.sum(w * lam)))}

    causes = [
        "Added n to the shape, not n times the units' shape.",
        "Added the units' shape once, not once for each unit.",
        "Weighted the rates by their exposures, which belong to another step.",
    ]
    return model, claim, causes


def mixture_labels_step(rng):
    y, sd = rng.normal(0.3, 1.6, 11), np.array([0.7, 1.9])
    with pm.Model() as model:
        w = pm.Beta("w", 2.3, 3.6)
        mu = pm.Normal("mu", [-1.1, 1.4], 0.8)
        z = pm.Bernoulli("z", w, shape=11)
        pm.Normal("y", mu[z], pm.math.switch(z, sd[1], sd[0]), observed=y)

    def claim(s):
        def step(w, mu):
            gap = ((y - mu[0]) / sd[0]) ** 2 / 2 - ((y - mu[1]) / sd[1]) ** 2 / 2
            odds = gap + (0 if s == 1 else np.log(w / (1 - w)))
            odds = odds + (0 if s == 2 else np.log(sd[0] / sd[1]))
            return stats.bernoulli(special.expit(-odds if s == 3 else odds))

        return {"z": step}

    causes = [
        "Left out the mixing weights.",
        "Dropped the 1/sd factor of each component's density.",
        "Gave the probability of component 0 as that of component 1.",
    ]
    return model, claim, causes


def mixture_means_step(rng):
    y = rng.normal(rng.choice([-2.0, 0.5, 3.0], 18), 0.85)
    with pm.Model() as model:
        w = pm.Dirichlet("w", [2.2, 1.6, 3.1])
        mu = pm.Normal("mu", 0.7, 2.9, shape=3)
        z = pm.Categorical("z", w, shape=18)
        pm.Normal("y", mu[z], 0.85, observed=y)

    def claim(s):
        def step(z, w):
            member = z[:, None] == np.arange(3)
            n = 18 * w if s == 1 else member.sum(0)
            total = y.sum() if s == 2 else y @ member
            v = 1 / (n / 0.85**2 + 1 / 2.9**2)
            m = v * (total / 0.85**2 + 0.7 / 2.9**2)
            return stats.norm(m, v**-0.5 if s == 3 else v**0.5)

        return {"mu": step}

    causes = [
        "Used the expected counts n * w in place of the labels' counts.",
        "Summed all the data, not only each component's.",
        "Passed the root of the precision as the standard deviation.",
    ]
    return model, claim, causes


def wishart_precision(rng):
    m = np.array([0.9, -1.2, 0.4])
    V = np.array([[0.7, 0.2, 0.0], [0.2, 1.4, -0.3], [0.0, -0.3, 0.5]])
    Y = rng.normal(m, 1.1, (15, 3))
    with pm.Model() as model:
        L = pm.Wishart("L", nu=5.5, V=V)
        pm.MvNormal("Y", m, tau=L, observed=Y)

    def claim(s):
        R = Y if s == 2 else Y - m
        S = (V if s == 1 else inv(V)) + R.T @ R
        return {"L": stats.wishart(5.5 + (15 / 2 if s == 3 else 15), inv(S))}

    causes = [
        "Did not invert the prior's scale matrix before adding the scatter.",
        "Did not centre the data in the scatter matrix.",
        "Added n/2, not n, to the degrees of freedom.",
    ]
    return model, claim, causes


def kalman(rng):
    m = np.array([0.6, -0.4, 1.3])
    P = np.array([[1.6, 0.4, 0.1], [0.4, 0.9, -0.2], [0.1, -0.2, 1.2]])
    H, R = rng.normal(size=(2, 3)), np.array([[0.45, 0.1], [0.1, 0.7]])
    y = np.array([1.7, -0.8])
    with pm.Model() as model:
        x = pm.MvNormal("x", m, cov=P)
        pm.MvNormal("y", H @ x, cov=R, observed=y)

    def claim(s):
        K = P @ H.T @ inv(H @ P @ H.T + R)
        A = np.eye(3) - K @ H
        C = {2: P + K @ H @ P, 3: A @ P @ A.T}.get(s, A @ P)
        return {"x": stats.multivariate_normal(m + K @ (y if s == 1 else y - H @ m), C)}

    causes = [
        "Applied the gain to the measurement, not the innovation.",
        "Added KHP to the prior covariance instead of subtracting it.",
        "Dropped KRK' from the Joseph form.",
    ]
    return model, claim, causes


def taxi_bound(rng):
    y = rng.uniform(0, 7.3, 8)
    with pm.Model() as model:
        top = pm.Pareto("top", 2.4, 3.1, initval=9.0)
        pm.Uniform("y", 0, top, observed=y)
    claims = [(10.4, y.max()), (10.4, 3.1), (11.4, y.max()), (2.4, y.max())]
    causes = [
        "Kept the prior's lower bound instead of raising it to the largest observation.",
        "Read the kernel's exponent as the shape, so it is one too large.",
        "Did not add n to the shape.",
    ]
    return model, lambda s: {"top": stats.pareto(claims[s][0], scale=claims[s][1])}, causes


def logistic_kernel(rng):
    X = rng.normal(size=(29, 2))
    y = rng.binomial(1, special.expit(X @ [0.8, -1.1]))
    with pm.Model() as model:
        b = pm.Normal("b", 0, 1.7, shape=2)
        pm.Bernoulli("y", logit_p=X @ b, observed=y)

    def claim(s):
        def log_density(b):
            eta = X @ b
            terms = y * eta - np.logaddexp(0, eta)
            like = {2: terms.mean(), 3: y @ terms}.get(s, terms.sum())
            return like - b @ b / 1.7**2 / (1 if s == 1 else 2)

        return {"b": log_density}

    causes = [
        "Dropped the half in the log prior, which doubles it.",
        "Averaged the log likelihood instead of summing it.",
        "Left out the likelihood of the zeros.",
    ]
    return model, claim, causes


CASES = [
    germination,
    pump_failures,
    normal_mean,
    normal_variance,
    censored_lifetimes,
    survey,
    normal_gamma,
    ridge,
    weighted_regression,
    regression_noise_step,
    group_means_step,
    grand_mean_step,
    between_variance_step,
    poisson_hyperrate_step,
    mixture_labels_step,
    mixture_means_step,
    wishart_precision,
    kalman,
    taxi_bound,
    logistic_kernel,
]
