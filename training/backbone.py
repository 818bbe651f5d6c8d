"""MobileNetV3-Small (Howard et al. 2019), from which the networks for rendered photos are fine-tuned."""

import ctypes
import sys
from pathlib import Path

import torch
from torch import Tensor, nn

HUB_MODEL = "timm/mobilenetv3_small_100.lamb_in1k"
_MEAN, _SD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# For each block of each stage: kernel, stride, inner channels, channels out, channels of its gate (0 for none).
_STAGES = (
    ((3, 2, 16, 16, 8),),
    ((3, 2, 72, 24, 0), (3, 1, 88, 24, 0)),
    ((5, 2, 96, 40, 24), (5, 1, 240, 40, 64), (5, 1, 240, 40, 64)),
    ((5, 1, 120, 48, 32), (5, 1, 144, 48, 40)),
    ((5, 2, 288, 96, 72), (5, 1, 576, 96, 144), (5, 1, 576, 96, 144)),
)
_FIRST_HARDSWISH_STAGE = 2
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def prepare_torch(seed: int) -> None:
    """Make training repeatable, and quick on one core."""
    torch.manual_seed(seed)
    torch.set_num_threads(1)  # Sums then keep their order, so a seed gives one result.
    torch.set_flush_denormal(True)
    if sys.platform == "linux":  # Handing each step's arrays back to the kernel takes as long as the step.
        for setting in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(setting, 2**31 - 1)


def _convolution(inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)


def _normalised(values: Tensor, layer: nn.Conv2d, norm: nn.BatchNorm2d) -> Tensor:
    """Convolve and normalise in one step, with the published statistics held still: twice as fast to train."""
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    weight, bias = layer.weight * scale[:, None, None, None], norm.bias - norm.running_mean * scale
    return nn.functional.conv2d(values, weight, bias, layer.stride, layer.padding, groups=layer.groups)


class _Gate(nn.Module):
    def __init__(self, channels: int, squeezed: int) -> None:
        super().__init__()
        self.conv_reduce, self.conv_expand = nn.Conv2d(channels, squeezed, 1), nn.Conv2d(squeezed, channels, 1)

    def forward(self, values: Tensor) -> Tensor:
        summary = self.conv_reduce(values.mean((2, 3), keepdim=True)).relu()
        return values * nn.functional.hardsigmoid(self.conv_expand(summary))


class _Block(nn.Module):
    """An inverted residual. Its layers have the names that the published weights give them."""

    def __init__(self, inputs: int, shape: tuple[int, int, int, int, int], activation: nn.Module) -> None:
        super().__init__()
        kernel, stride, inner, outputs, squeezed = shape
        self.skips, self.widens, self.activation = stride == 1 and inputs == outputs, inner != inputs, activation
        self.conv_dw, self.bn1 = _convolution(inner, inner, kernel, stride, groups=inner), nn.BatchNorm2d(inner)
        self.se = _Gate(inner, squeezed) if squeezed else nn.Identity()
        if self.widens:
            self.conv_pw, self.conv_pwl = _convolution(inputs, inner), _convolution(inner, outputs)
            self.bn2, self.bn3 = nn.BatchNorm2d(inner), nn.BatchNorm2d(outputs)
        else:
            self.conv_pw, self.bn2 = _convolution(inner, outputs), nn.BatchNorm2d(outputs)

    def forward(self, values: Tensor) -> Tensor:
        if self.widens:
            wide = self.activation(_normalised(values, self.conv_pw, self.bn1))
            filtered = self.se(self.activation(_normalised(wide, self.conv_dw, self.bn2)))
            result = _normalised(filtered, self.conv_pwl, self.bn3)
        else:
            filtered = self.se(self.activation(_normalised(values, self.conv_dw, self.bn1)))
            result = _normalised(filtered, self.conv_pw, self.bn2)
        return values + result if self.skips else result


class Backbone(nn.Module):
    """The first `stages` stages. Their strides are 4, 8, 16, 16 and 32, with 16, 24, 40, 48 and 96 channels."""

    def __init__(self, stages: int = len(_STAGES)) -> None:
        super().__init__()
        self.conv_stem, self.bn1, self.blocks = _convolution(3, 16, 3, 2), nn.BatchNorm2d(16), nn.ModuleList()
        channels = 16
        for index, shapes in enumerate(_STAGES[:stages]):
            self.blocks.append(nn.Sequential())
            for shape in shapes:
                activation = nn.ReLU(inplace=True) if index < _FIRST_HARDSWISH_STAGE else nn.Hardswish()
                self.blocks[-1].append(_Block(channels, shape, activation))
                channels = shape[3]

    def forward(self, srgb: Tensor) -> list[Tensor]:
        """Return each stage's features for (batch, 3, height, width) encoded sRGB in 0..1."""
        values = (srgb - torch.tensor(_MEAN)[:, None, None]) / torch.tensor(_SD)[:, None, None]
        if self.training:
            values = values.contiguous(memory_format=torch.channels_last)
        features = [nn.functional.hardswish(_normalised(values, self.conv_stem, self.bn1))]
        for stage in self.blocks:
            features.append(stage(features[-1]))
        return features[1:]

    def freeze_filters(self) -> None:
        """Train the 1x1 convolutions alone. On a CPU, the depthwise filters' gradients take a third of the time."""
        for block in (block for stage in self.blocks for block in stage):
            block.conv_dw.requires_grad_(False)
            (block.bn2 if block.widens else block.bn1).requires_grad_(False)

    def load_pretrained(self, source: str = HUB_MODEL, frozen_stages: int = 0) -> None:
        """Take the weights of a model on the hub, or of a folder that holds its model.safetensors.

        The first stages cost most to train and have least to learn, so `frozen_stages` of them may be held still.
        """
        from huggingface_hub import hf_hub_download
        from safetensors.torch import load_file

        local = Path(source, "model.safetensors")
        published = load_file(local if local.is_file() else hf_hub_download(source, local.name))
        self.load_state_dict({name: published[name] for name in self.state_dict()})
        for part in (self.conv_stem, self.bn1, *self.blocks[:frozen_stages]) if frozen_stages else ():
            part.requires_grad_(False)
