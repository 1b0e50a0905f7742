"""Gradient training of centers, widths and input scales.

Every step solves the weights exactly, so only the geometry is searched: Golub and Pereyra's
variable projection (1973), with Levenberg-Marquardt steps.
"""

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from rbfhil.arrays import Floats
from rbfhil.train.network.ridge import RidgeFit

_NEWTON_UNKNOWNS = (150, 450)
"""Up to how many unknowns a Newton step is worth its cost, with few rows and with many."""
_QUASI_NEWTON_TRIALS = 20  # About the cost of the Newton step that they stand in for.
_BLOCK_ROWS = 768  # Few enough to stay in the cache.
_RETRIES = 8  # By then the damping has grown a millionfold, and no step is left to find.
_LEAST_GAIN = 2e-3  # Of the misfit. Two steps that gain less end the refinement.


def refine(solution: RidgeFit, steps: int) -> tuple[RidgeFit, list[Floats]]:
    """The improved solution, and each output's mean squared error after each step."""
    damping, freedom, idle = 1.0, 0.0, 0
    history = []
    most_unknowns = np.clip(len(solution.dataset) // 2, *_NEWTON_UNKNOWNS)
    for _ in range(steps):
        start = solution.reweighed(freedom)
        settled = (start.prior.noise > solution.prior.noise / 2).all()
        if not len(start.geometry):
            solution = start
        elif len(start.geometry.departure) > most_unknowns:
            solution = _quasi_newton(start)
        else:
            solution, damping, freedom = _levenberg_marquardt(start, damping)
        history.append(solution.squared_error / solution.dataset.count)
        misfit = (solution.squared_error / solution.prior.unit).sum()
        idle = idle + 1 if settled and start.cost - solution.cost < _LEAST_GAIN * misfit else 0
        if idle == 2:
            break
    return solution.restrained(), history


def _descent(solution: RidgeFit) -> Floats:
    """Half the cost's downhill gradient, and zero for an unknown that is at its limit."""
    geometry = solution.geometry
    demand = (solution.net.weights.T / solution.prior.unit) @ solution.residuals
    demand *= solution.terms[: len(geometry)]
    pull = geometry.gradient(solution.dataset.inputs, demand)
    descent = pull - geometry.prior_precision * geometry.departure
    return descent * geometry.can_move(descent)


def _curvature(solution: RidgeFit) -> Floats:
    """The Gauss-Newton matrix of the misfit, less what a change of weights would absorb."""
    geometry, terms = solution.geometry, solution.terms
    weights = solution.net.weights / np.sqrt(solution.prior.unit)[:, None]
    outputs, inputs = len(weights), len(geometry.log_scales)
    shared = len(geometry) * (inputs + 1)
    count = shared + outputs * inputs
    products, overlap = np.zeros((count, count)), np.zeros((len(terms), count))
    for first in range(0, len(solution.dataset), _BLOCK_ROWS):
        rows = slice(first, first + _BLOCK_ROWS)
        block = terms[:, rows]
        slopes = geometry.slopes(solution.dataset.inputs[rows], block[: len(geometry)], weights)
        products += slopes @ slopes.T
        overlap += block @ slopes.T
    system = solution.systems[solution.prior.weight_ridge.argmin()]
    products -= overlap.T @ np.linalg.solve(system, overlap)

    # The outputs share the slopes by center, and each has its own slopes by scale.
    loads = np.hstack([weights.repeat(inputs + 1, axis=1), np.eye(outputs).repeat(inputs, axis=1)])
    products *= loads.T @ loads
    for _ in range(2):
        by_scale = products[shared:].reshape(outputs, inputs, -1).sum(axis=0)
        products = np.vstack([products[:shared], by_scale]).T
    return products


def _levenberg_marquardt(start: RidgeFit, damping: float) -> tuple[RidgeFit, float, float]:
    """One step, the damping for the next, and how many unknowns the rows determine."""
    geometry = start.geometry
    descent, curvature = _descent(start), _curvature(start)
    precision, metric = geometry.prior_precision, geometry.step_metric
    freedom = _determined(curvature, precision)
    unit = 1e-2 * (curvature.diagonal() / metric).mean() + 1e-2
    curvature *= np.outer(descent != 0, descent != 0)
    for _ in range(_RETRIES):
        system = curvature + np.diag(precision + damping * unit * metric)
        _, step, failed = lapack.dposv(system, descent)
        if not failed:
            trial = RidgeFit.of(start.dataset, geometry.moved(step), start.prior)
            if trial.cost < start.cost:
                return trial, damping / 4, freedom
        damping *= 6
    return start, 1.0, freedom


def _determined(curvature: Floats, precision: Floats) -> float:
    """How many unknowns are set by the rows, and not by the prior."""
    factor, failed = lapack.dpotrf(curvature + np.diag(precision))
    left_to_prior = 0 if failed else precision @ (lapack.dtrtri(factor)[0] ** 2).sum(axis=1)
    return float(len(precision) - left_to_prior)


def _quasi_newton(start: RidgeFit) -> RidgeFit:
    """A few L-BFGS steps, where the Gauss-Newton matrix would cost too much."""
    unit = start.geometry.step_metric**-0.5

    def solve(step: Floats) -> RidgeFit:
        return RidgeFit.of(start.dataset, start.geometry.moved(step * unit), start.prior)

    def cost(step: Floats) -> tuple[float, Floats]:
        trial = solve(step)
        return trial.cost, -2 * _descent(trial) * unit

    found = minimize(
        cost, 0 * unit, jac=True, method="L-BFGS-B", options={"maxfun": _QUASI_NEWTON_TRIALS}
    )
    return solve(found.x)
