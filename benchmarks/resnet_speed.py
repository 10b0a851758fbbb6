"""Times a ResNet's training step beside the same network in PyTorch, on the CPU or on one GPU.

    python benchmarks/resnet_speed.py [--model resnet8] [--batch-size 128] [--rounds 10]

The contestants take turns in one process, so a machine's slow spells hit all alike. Our step also gathers, crops, flips
and standardises its batch, and PyTorch's is handed a finished one. On a GPU both use bfloat16.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn

from labelsep import process, settings

Steps = Callable[[int], None]  # Takes that many steps, and returns when the device has finished them.
SHAPE, NUM_CLASSES = (32, 32, 3), 10


def ours(recipe: settings.Recipe) -> tuple[Steps, int]:
    """Our steps, and our number of parameters."""
    import jax

    from labelsep.methods import LOSSES
    from labelsep.training import mesh, sharded

    rng, size = np.random.default_rng(0), 20 * recipe.batch_size
    trainer = sharded.Trainer(recipe, LOSSES["ce"].form(settings.Correction()), size, NUM_CLASSES)
    eye = np.eye(NUM_CLASSES, dtype=np.float32)
    objective = LOSSES["ce"].objective(eye[rng.integers(NUM_CLASSES, size=size)], settings.Correction())
    pixels = sharded.Pixels(rng.integers(256, size=(size, *SHAPE), dtype=np.uint8), np.float32(128), np.float32(1 / 64))
    arguments = (*mesh.replicate((objective, pixels)), trainer.order(0, 0), 0, trainer.flag(False))
    progress = trainer.start(0, None, SHAPE)

    def steps(number: int) -> None:
        nonlocal progress
        for _ in range(number):
            progress, _ = trainer.step(progress, *arguments)
        jax.block_until_ready(progress)

    return steps, sum(leaf.size for leaf in jax.tree.leaves(progress.state.params))


def layer(inputs: int, outputs: int, size: int, stride: int) -> Any:
    """A convolution and its batch normalisation."""
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs))


class Block(nn.Module):
    """Two layers and a shortcut."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.path = nn.Sequential(layer(inputs, outputs, 3, stride), nn.ReLU(True), layer(outputs, outputs, 3, 1))
        self.shortcut = layer(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Any) -> Any:
        """Applies it."""
        return self.path(x).add_(self.shortcut(x)).relu_()


def pytorch(recipe: settings.Recipe, device: str, layout: Any) -> tuple[Steps, int]:
    """PyTorch's steps with its arrays in this memory format, and its number of parameters."""
    from labelsep.models import resnet

    shape = resnet.build(recipe.network, NUM_CLASSES)
    parts, inputs = [layer(SHAPE[2], shape.width, 3, 1), nn.ReLU(True)], shape.width
    for stage, num_blocks in enumerate(shape.blocks):
        for block in range(num_blocks):
            parts.append(Block(inputs, shape.width << stage, 2 if stage and not block else 1))
            inputs = shape.width << stage
    model = nn.Sequential(*parts, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, NUM_CLASSES))
    model.to(device, memory_format=layout)
    optimizer = torch.optim.SGD(model.parameters(), 0.01, recipe.momentum, weight_decay=recipe.weight_decay)
    images = torch.randn(recipe.batch_size, *SHAPE[::-1]).to(device, memory_format=layout)
    labels = torch.randint(NUM_CLASSES, (recipe.batch_size,), device=device)

    def steps(number: int) -> None:
        for _ in range(number):
            optimizer.zero_grad()
            with torch.autocast(device, torch.bfloat16, enabled=device == "cuda"):
                loss = nn.functional.cross_entropy(model(images), labels)
            loss.backward()
            optimizer.step()
        loss.item()

    return steps, sum(parameter.numel() for parameter in model.parameters())


def prepare_process() -> None:
    """Sets the process up as the command line does for a ResNet, with one GPU that JAX and PyTorch share."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    os.environ.setdefault("CUDA_VISIBLE_DEVICES", "0")
    before_resnet = process.prepare()
    before_resnet()  # Its setting of the allocator helps PyTorch too.


def measure(model: str, batch_size: int, device: str | None, rounds: int, number: int) -> dict[str, list[float]]:
    """Returns each contestant's images per second in each round of `number` steps. `device` is PyTorch's, if any."""
    torch.backends.cudnn.benchmark = True
    recipe = settings.Recipe(model, batch_size=batch_size, learning_rate=0.01)
    contestants = {"labelsep": ours(recipe)}
    if device:
        contestants["PyTorch"] = pytorch(recipe, device, torch.contiguous_format)
        contestants["PyTorch, channels last"] = pytorch(recipe, device, torch.channels_last)
    if len(sizes := {size for _, size in contestants.values()}) > 1:
        raise SystemExit(f"The networks differ: they have {sizes} parameters.")

    speeds: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, (steps, _) in contestants.items():
            steps(1 if speeds[name] else 2)  # Compiles, or lets the contestant before fall idle.
            began = time.perf_counter()
            steps(number)
            speeds[name].append(number * batch_size / (time.perf_counter() - began))
    return speeds


def main() -> None:
    """Prints each contestant's images per second, and our speed as a multiple of theirs."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="resnet8", choices=("resnet8", "resnet18", "resnet34"))
    parser.add_argument("--batch-size", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=10)
    options = parser.parse_args()
    prepare_process()
    import jax

    device = "cpu" if jax.default_backend() == "cpu" else "cuda"
    number = 100 if device == "cuda" else 8 if options.model == "resnet8" else 1
    speeds = measure(options.model, options.batch_size, device, options.rounds, number)
    print(f"{options.model}, batch {options.batch_size}, {jax.device_count()} x {jax.devices()[0].device_kind}")
    for name, theirs in speeds.items():
        ratios = [a / b for a, b in zip(speeds["labelsep"], theirs, strict=True)]
        beside = f"; ours is {statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"
        print(f"{name:<24}{statistics.median(theirs):8,.0f} images/s" + beside * (name != "labelsep"))


if __name__ == "__main__":
    main()
