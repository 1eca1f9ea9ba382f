"""Fitting a few parameters to a smooth loss."""

from collections.abc import Callable

import torch

_MOST_STEPS = 100


def minimise(loss: Callable[[], torch.Tensor], parameters: list[torch.Tensor]) -> None:
    """Change the parameters in place, by L-BFGS."""
    optimiser = torch.optim.LBFGS(parameters, max_iter=_MOST_STEPS, line_search_fn="strong_wolfe")

    def with_gradient() -> torch.Tensor:
        optimiser.zero_grad()
        torch.autograd.backward(value := loss())
        return value

    optimiser.step(with_gradient)  # type: ignore[no-untyped-call]
