"""The method's settings."""

from dataclasses import dataclass
from typing import Literal

Inference = Literal["consensus", "belief-propagation", "best-match"]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    inference: Inference = "consensus"
    sweeps: int = 2
    """Rounds of consensus. Normalised candidates agree so well that more gain nothing."""
    normalise: bool = True
    """Compare patches whatever their mean, contrast, and flip or rotation."""
    blend: bool = True
    """Mix candidates by belief under a Hann window, where the paper averages the likeliest."""
    doublings: bool = True
    """Enlarge twofold again and again, where the paper takes one step."""
    exact_search: bool = False
    """Find the true nearest patches, as the paper does, which slows as the examples grow."""
    neighbourhood: int | None = 512
    """The side of the parts that keep their own examples, in pixels. The paper searches all."""
    back_projection: bool = True
    kernel_regression: bool = False
    # Of equations 1 and 2, for errors taken per pixel. The paper gives no values.
    sigma_r: float = 10
    sigma_n: float = 20


PAPER = Recipe(
    sweeps=5, normalise=False, blend=False, doublings=False, exact_search=True, neighbourhood=None
)
