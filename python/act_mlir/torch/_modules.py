"""Activations as modules."""

from torch import Tensor, nn

from ._functions import golu


class GoLU(nn.Module):
    """Applies `golu`. A coefficient that is an `nn.Parameter` is learned."""

    def __init__(
        self,
        alpha: Tensor | float = 1.0,
        beta: Tensor | float = 1.0,
        gamma: Tensor | float = 1.0,
    ) -> None:
        super().__init__()
        self.alpha = alpha
        self.beta = beta
        self.gamma = gamma

    def forward(self, x: Tensor) -> Tensor:
        alpha, beta, gamma = self.alpha, self.beta, self.gamma
        if (
            type(alpha) is type(beta) is type(gamma) is float
            and alpha == beta == gamma == 1
        ):
            return golu(x)
        return golu(x, alpha, beta, gamma)

    def extra_repr(self) -> str:
        return f"alpha={self.alpha}, beta={self.beta}, gamma={self.gamma}"
