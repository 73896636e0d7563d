"""The priors of AB-MCTS-A."""

from collections.abc import Mapping
from dataclasses import dataclass

from treequest import _checks


@dataclass
class BetaPrior:
    a: float = 0.5
    b: float = 0.5


@dataclass
class GaussianPrior:
    """A mean `m` worth `kappa` scores, and a variance `tau_square` worth `nu` scores."""

    m: float = 0
    kappa: float = 1
    nu: float = 1
    tau_square: float = 0.1


_FAMILIES: dict[str, type[BetaPrior | GaussianPrior]] = {
    "gaussian": GaussianPrior,
    "beta": BetaPrior,
}


@dataclass
class PriorConfig:
    """A family, "gaussian" or "beta", with a prior object or a dict of some of its fields.

    >>> import treequest as tq
    >>> hard_task = tq.PriorConfig("beta", {"a": 1, "b": 4})
    >>> algo = tq.ABMCTSA(dist_type="beta", prior_config=hard_task)
    """

    dist_type: str = "gaussian"
    prior: BetaPrior | GaussianPrior | Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        self.get_params()

    def get_params(self) -> dict[str, float]:
        """Every field of the prior, with the defaults filled in.

        >>> PriorConfig("beta", {"b": 4}).get_params()
        {'a': 0.5, 'b': 4.0}
        """
        family = _FAMILIES.get(_checks.text("dist_type", self.dist_type))
        if family is None:
            raise ValueError(f"dist_type must be 'gaussian' or 'beta', not {self.dist_type!r}")
        prior = self.prior
        if prior is None:
            prior = family()
        elif isinstance(prior, Mapping):
            prior = family(**prior)
        if not isinstance(prior, family):
            raise TypeError(f"a {self.dist_type} prior must be a {family.__name__}, not {prior!r}")
        return {name: _checks.number(name, value) for name, value in vars(prior).items()}
