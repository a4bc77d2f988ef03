"""22 derivations with three slips each, in the format of textbook.py.

The cases are model-labelled and were written without sight of the source. The figures in
docs/planted-errors.md are those of their first run.
"""

import numpy as np
import pymc as pm
from scipy import special, stats


def germination_trays(rng):
    """Beta prior, binomial counts from trays of unequal size."""
    a, b = 2.5, 4.0
    sown = rng.integers(12, 30, size=7)
    sprouted = rng.binomial(sown, 0.35)
    with pm.Model() as model:
        p = pm.Beta("p", alpha=a, beta=b)
        pm.Binomial("sprouted", n=sown, p=p, observed=sprouted)

    def claim(s):
        a_n = a + sprouted.sum()
        b_n = b + (sown - sprouted).sum()
        if s == 1:
            b_n = b + sown.sum()
        if s == 2:
            a_n, b_n = a_n - 1, b_n - 1
        if s == 3:
            a_n, b_n = a + (sown - sprouted).sum(), b + sprouted.sum()
        return {"p": stats.beta(a_n, b_n)}

    causes = [
        "Added the number of trials, not the number of failures, to the second parameter.",
        "Read the exponents of p and 1 - p as the Beta parameters, so both are one too small.",
        "Swapped the successes and the failures.",
    ]
    return model, claim, causes


def deaths_with_exposure(rng):
    """Gamma prior, Poisson counts with known exposures."""
    exposure = rng.uniform(1.5, 4.0, size=9)
    deaths = rng.poisson(1.4 * exposure)
    with pm.Model() as model:
        x = pm.Data("exposure", exposure)
        theta = pm.Gamma("theta", alpha=3.0, beta=5.0)
        pm.Poisson("deaths", mu=theta * x, observed=deaths)

    def claim(s):
        shape = 3.0 + (deaths.mean() if s == 3 else deaths.sum())
        rate = 5.0 + (len(deaths) if s == 1 else exposure.sum())
        return {"theta": stats.gamma(shape, scale=rate if s == 2 else 1 / rate)}

    causes = [
        "Added the number of observations to the rate instead of the total exposure.",
        "Passed the posterior rate as SciPy's scale.",
        "Added the mean count to the shape instead of the total count.",
    ]
    return model, claim, causes


def censored_lifetimes(rng):
    """Exponential lifetimes, right-censored at the end of the study."""
    n, end = 14, 3.5
    a0, b0 = 2.2, 6.0
    life = rng.exponential(3.0, size=n)
    life[:2] += end
    time = np.minimum(life, end)
    failed = life < end
    with pm.Model() as model:
        hazard = pm.Gamma("hazard", a0, b0)
        pm.Censored("time", pm.Exponential.dist(lam=hazard), lower=None, upper=end, observed=time)

    def claim(s):
        events = n if s == 1 else failed.sum()
        at_risk = time[failed].sum() if s == 2 else time.sum()
        prior_rate = 1 / b0 if s == 3 else b0
        return {"hazard": stats.gamma(a0 + events, scale=1 / (prior_rate + at_risk))}

    causes = [
        "Counted the censored units as failures in the shape.",
        "Left the censored units' time out of the total time at risk.",
        "Took the prior's second parameter for a scale when it is a rate.",
    ]
    return model, claim, causes


def wing_length(rng):
    """Normal mean with known variance."""
    mu0, tau0, sigma, n = 1.9, 0.6, 0.4, 8
    y = rng.normal(1.6, sigma, size=n)
    with pm.Model() as model:
        theta = pm.Normal("theta", mu=mu0, sigma=tau0)
        pm.Normal("y", mu=theta, sigma=sigma, observed=y)

    def claim(s):
        prior_prec = 1 / tau0 if s == 2 else 1 / tau0**2
        data_prec = (1 if s == 3 else n) / sigma**2
        var = 1 / (prior_prec + data_prec)
        mean = var * (prior_prec * mu0 + data_prec * y.mean())
        return {"theta": stats.norm(mean, var if s == 1 else np.sqrt(var))}

    causes = [
        "Passed the posterior variance where SciPy wants the standard deviation.",
        "Used the prior standard deviation as if it were the prior variance.",
        "Applied the one-observation update to the sample mean, forgetting the factor n.",
    ]
    return model, claim, causes


def transition_row(rng):
    """Dirichlet prior on the moves out of one state of a Markov chain."""
    alpha = np.array([1.5, 2.0, 0.7, 3.2, 2.6])
    moves = rng.permutation(np.repeat(np.arange(5), [9, 3, 6, 12, 4]))
    with pm.Model(coords={"state": list("abcde")}) as model:
        row = pm.Dirichlet("row", a=alpha, dims="state")
        pm.Categorical("moves", p=row, observed=moves)

    def claim(s):
        counts = np.bincount(moves, minlength=5)
        if s == 1:
            return {"row": stats.dirichlet(alpha + counts - 1)}
        if s == 2:
            return {"row": stats.dirichlet(alpha + counts / counts.sum())}
        if s == 3:
            return {"row": stats.dirichlet(1 + counts)}
        return {"row": stats.dirichlet(alpha + counts)}

    causes = [
        "Kept the minus one of the density's exponents in the posterior parameters.",
        "Added the observed proportions instead of the counts.",
        "Used the add-one update of a uniform prior, ignoring the prior in the model.",
    ]
    return model, claim, causes


def cycles_to_conception(rng):
    """Beta prior, geometric counts that include the successful trial."""
    y = rng.geometric(0.25, size=11)
    with pm.Model() as model:
        p = pm.Beta("p", 3.0, 7.5)
        pm.Geometric("cycles", p=p, observed=y)

    def claim(s):
        n = len(y)
        a_n = 3.0 + (1 if s == 2 else n)
        failures = y.sum() - n
        if s == 1:
            failures = y.sum()
        if s == 3:
            failures = y.sum() - 1
        return {"p": stats.beta(a_n, 7.5 + failures)}

    causes = [
        "Used the update for a geometric that counts failures, though this one counts trials.",
        "Did not raise p to the power n when multiplying the likelihood terms.",
        "Summed y_i - 1 to the total minus one instead of the total minus n.",
    ]
    return model, claim, causes


def point_spread_variance(rng):
    """Normal variance with known mean and a scaled inverse chi-squared prior."""
    nu0, s0, mean, n = 6.0, 2.5, 1.8, 13
    d = rng.normal(mean + 1.5, 3.0, size=n)
    with pm.Model() as model:
        sigma2 = pm.InverseGamma("sigma2", alpha=nu0 / 2, beta=nu0 * s0**2 / 2)
        pm.Normal("d", mu=mean, sigma=pm.math.sqrt(sigma2), observed=d)

    def claim(s):
        centre = d.mean() if s == 1 else mean
        prior_ss = s0**2 if s == 2 else nu0 * s0**2
        scale = (prior_ss + np.sum((d - centre) ** 2)) / 2
        shape = nu0 / 2 + (n if s == 3 else n / 2)
        return {"sigma2": stats.invgamma(shape, scale=scale)}

    causes = [
        "Took the squared deviations about the sample mean instead of the known mean.",
        "Did not multiply the prior variance guess by the prior degrees of freedom.",
        "Added n to the shape instead of n / 2.",
    ]
    return model, claim, causes


def normal_gamma(rng):
    """Joint posterior of a normal mean and precision."""
    m0, k0, a0, b0, n = 2.0, 3.5, 2.5, 1.8, 12
    x = rng.normal(3.6, 1.3, size=n)
    with pm.Model() as model:
        lam = pm.Gamma("lam", alpha=a0, beta=b0)
        mu = pm.Normal("mu", mu=m0, tau=k0 * lam)
        pm.Normal("x", mu=mu, tau=lam, observed=x)

    def claim(s):
        k_n = k0 + n
        m_n = (k0 * m0 + x.sum()) / k_n
        a_n = a0 + (n + 1 if s == 2 else n) / 2
        b_n = b0 + np.sum((x - x.mean()) ** 2) / 2
        if s != 1:
            b_n += k0 * n * (x.mean() - m0) ** 2 / (2 * k_n)
        k = k0 if s == 3 else k_n
        return {
            "lam": stats.gamma(a_n, scale=1 / b_n),
            "mu": lambda lam: stats.norm(m_n, 1 / np.sqrt(k * lam)),
        }

    causes = [
        "Dropped the term for the distance between sample mean and prior mean from the rate.",
        "Kept in the marginal shape the extra half that belongs to the normal factor.",
        "Left the prior kappa in the conditional precision of the mean instead of updating it.",
    ]
    return model, claim, causes


def normal_wishart(rng):
    """Joint posterior of a multivariate normal mean and precision matrix."""
    d, n, beta0, nu0 = 4, 15, 2.5, 7.0
    m0 = np.array([0.5, -0.8, 1.4, 2.0])
    W0 = 0.3 * np.eye(d) + 0.08
    X = rng.multivariate_normal(m0 + 0.9, 0.8 * np.eye(d) + 0.4, size=n)
    with pm.Model() as model:
        Lam = pm.Wishart("Lam", nu=nu0, V=W0)
        mu = pm.MvNormal("mu", mu=m0, tau=beta0 * Lam)
        pm.MvNormal("X", mu=mu, tau=Lam, observed=X)

    def claim(s):
        xbar = X.mean(axis=0)
        scatter = (X - xbar).T @ (X - xbar)
        if s == 2:
            scatter = scatter / n
        beta_n = beta0 + n
        m_n = (beta0 * m0 + n * xbar) / beta_n
        gap = xbar - m0
        shift = gap @ gap if s == 3 else np.outer(gap, gap)
        prior = W0 if s == 1 else np.linalg.inv(W0)
        W_n = np.linalg.inv(prior + scatter + beta0 * n / beta_n * shift)
        return {
            "Lam": stats.wishart(df=nu0 + n, scale=W_n),
            "mu": lambda Lam: stats.multivariate_normal(m_n, np.linalg.inv(beta_n * Lam)),
        }

    causes = [
        "Added the scatter to the prior scale matrix instead of to its inverse.",
        "Used the sample covariance where the scatter matrix, n times as large, belongs.",
        "Took the inner product of the mean shift with itself instead of the outer product.",
    ]
    return model, claim, causes


def conjugate_regression(rng):
    """Joint normal-inverse-gamma posterior of a linear regression."""
    n, k, a0, b0 = 19, 5, 3.0, 2.4
    beta0 = np.array([0.6, -0.4, 1.2, 0.3, -0.9])
    V0 = np.diag([2.5, 1.6, 0.8, 3.0, 1.3])
    X = np.column_stack([np.ones(n), rng.normal(size=(n, k - 1))])
    y = X @ (beta0 + rng.normal(0, 0.6, size=k)) + rng.normal(0, 1.2, size=n)
    with pm.Model() as model:
        sigma2 = pm.InverseGamma("sigma2", a0, b0)
        beta = pm.MvNormal("beta", mu=beta0, cov=sigma2 * V0)
        pm.Normal("y", mu=pm.math.dot(X, beta), sigma=sigma2**0.5, observed=y)

    def claim(s):
        P0 = np.linalg.inv(V0)
        P_n = P0 + X.T @ X
        V_n = np.linalg.inv(P_n)
        m_n = V_n @ (P0 @ beta0 + X.T @ y)
        a_n = a0 + (n - k if s == 1 else n) / 2
        prior_term = 0.0 if s == 2 else beta0 @ P0 @ beta0
        b_n = b0 + (y @ y + prior_term - m_n @ P_n @ m_n) / 2
        return {
            "sigma2": stats.invgamma(a_n, scale=b_n),
            "beta": lambda sigma2: stats.multivariate_normal(m_n, V_n if s == 3 else sigma2 * V_n),
        }

    causes = [
        "Used the least-squares degrees of freedom n - k in the shape instead of n.",
        "Left the prior mean's quadratic form out of the posterior scale.",
        "Did not multiply the coefficients' posterior covariance by the noise variance.",
    ]
    return model, claim, causes


def sensor_fusion(rng):
    """Linear Gaussian system: an unknown state seen through correlated sensors."""
    d, m = 4, 6
    mu0 = np.array([1.5, -0.7, 0.4, 2.2])
    P = 1.7 * 0.5 ** np.abs(np.subtract.outer(np.arange(d), np.arange(d)))
    R = 0.45 * np.eye(m) + 0.2
    H = rng.normal(size=(m, d))
    bias = rng.normal(0.8, 0.3, size=m)
    y = rng.multivariate_normal(H @ rng.multivariate_normal(mu0, P) + bias, R)
    with pm.Model() as model:
        x = pm.MvNormal("x", mu=mu0, cov=P)
        pm.MvNormal("y", mu=H @ x + bias, chol=np.linalg.cholesky(R), observed=y)

    def claim(s):
        gain = P @ H.T @ np.linalg.inv(H @ P @ H.T + R)
        innovation = y - H @ mu0 - bias
        if s == 1:
            innovation = y - H @ mu0
        if s == 2:
            innovation = y - bias
        reduction = gain @ H @ P
        cov = P + reduction if s == 3 else P - reduction
        return {"x": stats.multivariate_normal(mu0 + gain @ innovation, cov)}

    causes = [
        "Forgot to subtract the known sensor offset from the measurement.",
        "Applied the gain to the measurement without subtracting its prediction.",
        "Added the gain term to the prior covariance instead of subtracting it.",
    ]
    return model, claim, causes


def regression_coefficient_step(rng):
    """Coefficients given the error precision, under independent priors."""
    n, k = 21, 4
    prior_mean = np.array([0.8, -0.5, 1.5, 0.4])
    prior_sd = 1.6
    X = rng.normal(size=(n, k))
    y = X @ np.array([1.4, -1.0, 0.7, 0.2]) + rng.normal(0, 1.5, size=n)
    with pm.Model(coords={"obs": range(n), "coef": range(k)}) as model:
        design = pm.Data("design", X, dims=("obs", "coef"))
        h = pm.Gamma("h", alpha=2.5, beta=4.0)
        beta = pm.Normal("beta", mu=prior_mean, sigma=prior_sd, dims="coef")
        pm.Normal("y", mu=design @ beta, tau=h, observed=y, dims="obs")

    def claim(s):
        def step(h):
            P0 = np.eye(k) / prior_sd**2
            precision = P0 + h * X.T @ X
            V = np.linalg.inv(precision)
            from_prior = 0.0 if s == 1 else P0 @ prior_mean
            from_data = X.T @ y if s == 2 else h * X.T @ y
            mean = V @ (from_prior + from_data)
            return stats.multivariate_normal(mean, precision if s == 3 else V)

        return {"beta": step}

    causes = [
        "Copied the formula for a zero-mean prior, dropping the prior mean's term.",
        "Left the error precision off X'y in the mean.",
        "Passed the posterior precision matrix as the covariance.",
    ]
    return model, claim, causes


def school_means_step(rng):
    """Group means in the hierarchical normal model with unequal groups."""
    sizes = np.array([4, 9, 6, 11, 7])
    school = np.repeat(np.arange(5), sizes)
    score = rng.normal(rng.normal(6.0, 1.5, size=5)[school], 2.0)
    with pm.Model(coords={"school": list("ABCDE")}) as model:
        mu = pm.Normal("mu", 5.0, 2.5)
        tau2 = pm.InverseGamma("tau2", 3.0, 4.5)
        sigma2 = pm.InverseGamma("sigma2", 2.5, 7.0)
        theta = pm.Normal("theta", mu, pm.math.sqrt(tau2), dims="school")
        pm.Normal("score", theta[school], pm.math.sqrt(sigma2), observed=score)

    def claim(s):
        ybar = np.bincount(school, weights=score) / sizes

        def step(mu, tau2, sigma2):
            count = np.full(5, sizes.sum()) if s == 1 else sizes
            centre = 5.0 if s == 2 else mu
            var = 1 / (count / sigma2 + 1 / tau2)
            weight = var * count / sigma2
            if s == 3:
                weight = 1 - weight
            return stats.norm(weight * ybar + (1 - weight) * centre, np.sqrt(var))

        return {"theta": step}

    causes = [
        "Used the total sample size in place of each group's own size.",
        "Shrank towards the hyperprior's mean instead of the current population mean.",
        "Swapped the shrinkage weights of the group mean and the population mean.",
    ]
    return model, claim, causes


def random_effect_precision_step(rng):
    """Precision of the subject intercepts in a linear mixed model."""
    subjects, visits = 8, 5
    who = np.repeat(np.arange(subjects), visits)
    week = np.tile(np.arange(visits), subjects)
    y = rng.normal(rng.normal(3.0, 1.2, size=subjects)[who] + 0.6 * week, 0.7)
    with pm.Model() as model:
        alpha_c = pm.Normal("alpha_c", mu=2.5, tau=0.2)
        tau_alpha = pm.Gamma("tau_alpha", 2.0, 1.5)
        tau_y = pm.Gamma("tau_y", 3.0, 1.2)
        slope = pm.Normal("slope", mu=0.4, tau=0.5)
        alpha = pm.Normal("alpha", mu=alpha_c, tau=tau_alpha, shape=subjects)
        pm.Normal("y", mu=alpha[who] + slope * week, tau=tau_y, observed=y)

    def claim(s):
        def step(alpha, alpha_c):
            count = len(y) if s == 1 else subjects
            ss = np.sum(alpha**2) if s == 2 else np.sum((alpha - alpha_c) ** 2)
            rate = 1.5 + (ss if s == 3 else ss / 2)
            return stats.gamma(2.0 + count / 2, scale=1 / rate)

        return {"tau_alpha": step}

    causes = [
        "Counted the observations instead of the subjects in the shape.",
        "Squared the intercepts without centring them at their population mean.",
        "Lost the factor one half on the sum of squares.",
    ]
    return model, claim, causes


def pump_hyperparameter_step(rng):
    """The common rate of the failure intensities in a gamma-Poisson hierarchy."""
    pumps, alpha, c, d = 10, 1.8, 2.4, 0.6
    hours = rng.uniform(2.0, 15.0, size=pumps)
    failures = rng.poisson(rng.gamma(alpha, 0.5, size=pumps) * hours)
    with pm.Model() as model:
        beta = pm.Gamma("beta", alpha=c, beta=d)
        lam = pm.Gamma("lam", alpha=alpha, beta=beta, shape=pumps)
        pm.Poisson("failures", lam * hours, observed=failures)

    def claim(s):
        shape = c + pumps * alpha
        if s == 1:
            shape = c + alpha
        if s == 2:
            shape = c

        def step(lam):
            rate = d + lam.sum()
            return stats.gamma(shape, scale=rate if s == 3 else 1 / rate)

        return {"beta": step}

    causes = [
        "Counted the factor beta ** alpha once instead of once for each pump.",
        "Discarded the intensities' normalising constant although it depends on beta.",
        "Passed the posterior rate as SciPy's scale.",
    ]
    return model, claim, causes


def lasso_noise_step(rng):
    """Noise variance in the Bayesian lasso, whose coefficient prior scales with it."""
    n, p, lam, a, b = 23, 6, 1.7, 2.5, 1.4
    X = rng.normal(size=(n, p))
    y = X @ np.array([1.8, 0.0, -1.1, 0.0, 0.0, 0.6]) + rng.normal(0, 0.9, size=n)
    with pm.Model() as model:
        sigma2 = pm.InverseGamma("sigma2", alpha=a, beta=b)
        tau2 = pm.Exponential("tau2", lam=lam**2 / 2, shape=p)
        beta = pm.Normal("beta", mu=0, sigma=pm.math.sqrt(sigma2 * tau2), shape=p)
        pm.Normal("y", mu=X @ beta, sigma=pm.math.sqrt(sigma2), observed=y)

    def claim(s):
        def step(beta, tau2):
            shape = a + (n if s == 1 else n + p) / 2
            penalty = np.sum(beta**2 / tau2)
            if s == 2:
                penalty = 0.0
            if s == 3:
                penalty = np.sum(beta**2 * tau2)
            rss = np.sum((y - X @ beta) ** 2)
            return stats.invgamma(shape, scale=b + (rss + penalty) / 2)

        return {"sigma2": step}

    causes = [
        "Left the p / 2 that comes from the coefficients' prior out of the shape.",
        "Left the coefficients' quadratic form out of the scale.",
        "Used the matrix of local variances in the quadratic form instead of its inverse.",
    ]
    return model, claim, causes


def horseshoe_local_step(rng):
    """Local variances of the horseshoe, written with inverse-gamma auxiliaries."""
    n, p, noise = 17, 7, 0.8
    X = rng.normal(size=(n, p))
    y = 2.0 * X[:, 0] - 1.3 * X[:, 3] + rng.normal(0, noise, size=n)
    with pm.Model() as model:
        xi = pm.InverseGamma("xi", 0.5, 1 / 0.6**2)
        tau2 = pm.InverseGamma("tau2", 0.5, 1 / xi)
        nu = pm.InverseGamma("nu", 0.5, 1 / 1.5**2, shape=p)
        lam2 = pm.InverseGamma("lam2", 0.5, 1 / nu, shape=p)
        beta = pm.Normal("beta", 0.0, noise * pm.math.sqrt(tau2 * lam2), shape=p)
        pm.Normal("y", pm.math.dot(X, beta), noise, observed=y)

    def claim(s):
        def step(beta, nu, tau2):
            shape = (p + 1) / 2 if s == 1 else 1.0
            prior = nu if s == 2 else 1 / nu
            spread = noise**2 if s == 3 else noise**2 * tau2
            return stats.invgamma(shape, scale=prior + beta**2 / (2 * spread))

        return {"lam2": step}

    causes = [
        "Gave each local variance the shape (p + 1) / 2 of the global variance's step.",
        "Added the auxiliary variable to the scale instead of its reciprocal.",
        "Forgot to divide the squared coefficient by the global variance.",
    ]
    return model, claim, causes


def mixture_means_step(rng):
    """Component means of a Gaussian mixture, given the allocations."""
    n, K, m0, s0, sd = 26, 4, 1.5, 3.0, 0.7
    x = rng.normal(rng.choice([-3.0, 0.5, 2.5, 6.0], size=n), sd)
    with pm.Model() as model:
        w = pm.Dirichlet("w", a=np.full(K, 2.0))
        mu = pm.Normal("mu", mu=m0, sigma=s0, shape=K)
        z = pm.Categorical("z", p=w, shape=n)
        pm.Normal("x", mu=mu[z], sigma=sd, observed=x)

    def claim(s):
        def step(z):
            member = np.asarray(z)[:, None] == np.arange(K)
            counts = member.sum(axis=0)
            totals = x @ member
            if s == 2:
                totals = totals / np.maximum(counts, 1)
            noise = sd if s == 3 else sd**2
            var = 1 / (1 / s0**2 + (n if s == 1 else counts) / noise)
            return stats.norm(var * (m0 / s0**2 + totals / noise), np.sqrt(var))

        return {"mu": step}

    causes = [
        "Put the whole sample size in the precision instead of the component's count.",
        "Used the component's sample mean where its sum belongs.",
        "Divided by the noise standard deviation instead of the noise variance.",
    ]
    return model, claim, causes


def spike_and_slab_indicator_step(rng):
    """Inclusion indicators in stochastic search variable selection."""
    n, p, spike, slab = 18, 5, 0.4, 2.5
    X = rng.normal(size=(n, p))
    y = 1.5 * X[:, 1] - 0.8 * X[:, 4] + rng.normal(0, 1.2, size=n)
    with pm.Model() as model:
        pi = pm.Beta("pi", 2.0, 5.0)
        gamma = pm.Bernoulli("gamma", p=pi, shape=p)
        beta = pm.Normal("beta", mu=0.0, sigma=pm.math.switch(gamma, slab, spike), shape=p)
        pm.Normal("y", mu=X @ beta, sigma=1.2, observed=y)

    def claim(s):
        def step(beta, pi):
            log_odds = beta**2 / 2 * (1 / spike**2 - 1 / slab**2)
            if s != 1:
                log_odds = log_odds + np.log(spike / slab)
            if s != 2:
                log_odds = log_odds + special.logit(pi)
            return stats.bernoulli(special.expit(-log_odds if s == 3 else log_odds))

        return {"gamma": step}

    causes = [
        "Dropped the two normal densities' normalising constants, which differ.",
        "Compared the two densities without weighting them by the prior inclusion probability.",
        "Put the spike's term in the numerator, which gives the probability of exclusion.",
    ]
    return model, claim, causes


def state_path_step(rng):
    """The whole path of a latent AR(1) state, given its innovation variance."""
    T, phi, r, m1, p1 = 9, 0.75, 0.5, 1.2, 2.0
    y = 1.0 + np.cumsum(rng.normal(0, 0.7, size=T))
    with pm.Model() as model:
        q = pm.InverseGamma("q", alpha=3.5, beta=1.6)
        x = pm.AR(
            "x",
            rho=[phi],
            sigma=pm.math.sqrt(q),
            init_dist=pm.Normal.dist(m1, np.sqrt(p1), shape=1),
            shape=T,
        )
        pm.Normal("y", mu=x, sigma=np.sqrt(r), observed=y)

    def claim(s):
        def step(q):
            diagonal = np.full(T, (1 + phi**2) / q)
            diagonal[0] = phi**2 / q + 1 / p1
            if s != 1:
                diagonal[-1] = 1 / q
            off = phi / q if s == 2 else -phi / q
            precision = np.diag(diagonal + 1 / r) + off * (np.eye(T, k=1) + np.eye(T, k=-1))
            linear = y / r
            if s != 3:
                linear[0] += m1 / p1
            cov = np.linalg.inv(precision)
            return stats.multivariate_normal(cov @ linear, cov)

        return {"x": step}

    causes = [
        "Treated the last state like an interior one, although it has no successor.",
        "Got the sign of the precision matrix's off-diagonal entries wrong.",
        "Left the initial state's prior mean out of the linear term.",
    ]
    return model, claim, causes


def student_t_weights_step(rng):
    """Latent precision weights that turn normal errors into Student t errors."""
    n, nu = 16, 5.0
    x = rng.normal(size=n)
    y = 0.7 + 1.4 * x + 1.3 * rng.standard_t(nu, size=n)
    with pm.Model() as model:
        a = pm.Normal("a", 0.5, 2.0)
        b = pm.Normal("b", 0.8, 1.5)
        sigma2 = pm.InverseGamma("sigma2", 3.0, 5.0)
        w = pm.Gamma("w", alpha=nu / 2, beta=nu / 2, shape=n)
        pm.Normal("y", mu=a + b * x, tau=w / sigma2, observed=y)

    def claim(s):
        def step(a, b, sigma2):
            squares = (y - a - b * x) ** 2
            if s != 2:
                squares = squares / sigma2
            shape = (nu + (n if s == 1 else 1)) / 2
            rate = (nu + squares) / 2
            if s == 3:
                return stats.invgamma(shape, scale=rate)
            return stats.gamma(shape, scale=1 / rate)

        return {"w": step}

    causes = [
        "Added n / 2 to the shape, although each weight enters only one observation.",
        "Did not divide the squared residuals by the error variance.",
        "Copied the inverse-gamma step for variance weights, though these weight the precision.",
    ]
    return model, claim, causes


def probit_latent_step(rng):
    """Latent utilities in the augmented probit model."""
    n, k = 12, 4
    X = np.column_stack([np.ones(n), rng.normal(0, 0.7, size=(n, k - 1))])
    y = (X @ np.array([0.3, 0.9, -0.6, 0.4]) + rng.normal(size=n) > 0).astype(int)
    with pm.Model() as model:
        beta = pm.Normal("beta", mu=0.2, sigma=0.8, shape=k)
        z = pm.Normal("z", mu=X @ beta, sigma=1.0, shape=n, initval=y - 0.5)
        pm.Bernoulli("y", p=pm.math.switch(z > 0, 1.0, 0.0), observed=y)

    def claim(s):
        def step(beta):
            eta = X @ beta
            if s == 3:
                return stats.norm(eta, 1.0)
            cut = -eta
            if s == 1:
                cut = np.zeros(n)
            if s == 2:
                cut = eta
            lower = np.where(y == 1, cut, -np.inf)
            upper = np.where(y == 1, np.inf, cut)
            return stats.truncnorm(lower, upper, loc=eta, scale=1.0)

        return {"z": step}

    causes = [
        "Gave truncnorm the bound zero on the original scale instead of the standardised one.",
        "Standardised the bound with the wrong sign, as x'beta instead of minus x'beta.",
        "Forgot that the observed outcome truncates the latent normal.",
    ]
    return model, claim, causes


CASES = [
    germination_trays,
    deaths_with_exposure,
    censored_lifetimes,
    wing_length,
    transition_row,
    cycles_to_conception,
    point_spread_variance,
    normal_gamma,
    normal_wishart,
    conjugate_regression,
    sensor_fusion,
    regression_coefficient_step,
    school_means_step,
    random_effect_precision_step,
    pump_hyperparameter_step,
    lasso_noise_step,
    horseshoe_local_step,
    mixture_means_step,
    spike_and_slab_indicator_step,
    state_path_step,
    student_t_weights_step,
    probit_latent_step,
]
