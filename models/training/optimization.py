"""One training step: the gradients of a loss, the optimizers and their schedule."""

import copy
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

MUON_LEARNING_RATE = 0.004
MUON_MOMENTUM = 0.95
MIN_MUON_DIMENSION = 32  # AdamW trains narrower matrices, and all other parameters.
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # Keller Jordan's coefficients for five iterations.
ADAM_LEARNING_RATE = 0.0013
WARMUP_FRACTION = 0.02
LR_DECAY_FRACTION = 0.85
MAX_GRADIENT_NORM = 0.5
KERNEL_CACHE_CAPACITY = 16_384  # oneDNN compiles a bfloat16 kernel for each shape.


class TrainingStep[Model: nn.Module]:
    """Gradients come from a copy of `model` in `dtype`. The weights of `model` stay in float32."""

    def __init__(
        self,
        model: Model,
        loss_function: Callable[[Model, Any], Tensor],
        thread_count: int = 1,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
            os.environ.setdefault(variable, str(KERNEL_CACHE_CAPACITY))
        self.model, self._loss_function = model, loss_function
        # Autocast gains little: it would cast around every small product.
        self._compute_model = copy.deepcopy(model).to(dtype)
        # The matrices are too small to divide, so each thread takes whole parts of a batch.
        self._executor = ThreadPoolExecutor(thread_count, initializer=_configure_thread)
        _configure_thread()
        matrices = [module.weight for module in model.modules() if isinstance(module, nn.Linear)]
        muon_parameters = [m for m in matrices if min(m.shape) >= MIN_MUON_DIMENSION]
        adam_parameters = [
            p for p in model.parameters() if all(p is not m for m in muon_parameters)
        ]
        self.optimizers: list[torch.optim.Optimizer] = [
            Muon(muon_parameters, lr=MUON_LEARNING_RATE, weight_decay=0.03),
            torch.optim.AdamW(
                adam_parameters, ADAM_LEARNING_RATE, (0.9, 0.98), weight_decay=0.01, fused=True
            ),
        ]

    def train_batch(self, parts: Sequence[Any], progress: float) -> float:
        """Update the weights, `progress` (0 to 1) through the run, and return the loss."""
        loss = self._compute_gradients(parts)
        nn.utils.clip_grad_norm_(self.model.parameters(), MAX_GRADIENT_NORM)
        lr_scale = max(0, min(progress / WARMUP_FRACTION, 1, (1 - progress) / LR_DECAY_FRACTION))
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] * lr_scale
            optimizer.step()
        return loss

    def _compute_gradients(self, parts: Sequence[Any]) -> float:
        self._compute_model.load_state_dict(self.model.state_dict())
        self._compute_model.zero_grad()
        loss = sum(self._executor.map(partial(self._add_gradients, weight=1 / len(parts)), parts))
        pairs = zip(self.model.parameters(), self._compute_model.parameters(), strict=True)
        for parameter, copied in pairs:
            assert copied.grad is not None
            parameter.grad = copied.grad.float()
        return loss

    def _add_gradients(self, part: Any, weight: float) -> float:
        loss = self._loss_function(self._compute_model, part) * weight
        loss.backward()
        return loss.item()


def _configure_thread() -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # Denormal gradients slow a CPU severalfold.


class Muon(torch.optim.Optimizer):
    """Muon in float32. `torch.optim.Muon` always uses bfloat16, which most CPUs emulate."""

    def __init__(self, matrices: Iterable[Tensor], *, lr: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for matrix in group["params"]:
            velocity = self.state[matrix].setdefault("velocity", torch.zeros_like(matrix))
            velocity.lerp_(matrix.grad, 1 - MUON_MOMENTUM)
            update = _orthogonalize(matrix.grad.lerp(velocity, MUON_MOMENTUM))
            row_count, column_count = matrix.shape
            matrix.mul_(1 - group["lr"] * group["weight_decay"])
            matrix.sub_(update, alpha=group["lr"] * max(1, row_count / column_count) ** 0.5)


def _orthogonalize(x: Tensor) -> Tensor:
    if x.shape[0] > x.shape[1]:
        return _orthogonalize(x.T).T
    a, b, c = NEWTON_SCHULZ
    x = x / x.norm().clamp(min=1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
