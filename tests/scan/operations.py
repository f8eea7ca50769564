"""Operations that a step may use, each from values (batch, n) and weights (n, n) to values."""

import torch
import torch.nn.functional as F


def assigned(v, w):
    out = torch.zeros_like(v)
    out[..., 0] = v[..., 1] * w[0, 0]
    out[..., 1:] += v[..., :-1]
    return out.mul_(0.5)


def masked(v, w):
    return torch.where((v > 0) & ~(v > 0.7) | (v < -0.9), v * w[0], v.square())


OPERATIONS = {
    "linear": lambda v, w: F.linear(v, w, w[0]),
    "matmul": lambda v, w: v @ w @ w.T,
    "matrix by column": lambda v, w: (w @ v[..., None])[..., 0],
    "outer": lambda v, w: (v[..., :, None] * v[..., None, :] * w).sum(-1),
    "bmm": lambda v, w: torch.einsum("bi,bj,ij->bj", v, v, w),
    "inner": lambda v, w: v * (v @ w[0])[..., None] + w[0] @ w[1],
    "slices": lambda v, w: torch.cat([v[..., 1:], v[..., :1] * w[0, 0]], -1).flip(-1).roll(1, -1),
    "stack": lambda v, w: torch.stack(v.unbind(-1)[::-1], -1)[..., [1, 0, *range(2, len(w))]],
    "assigned": assigned,
    "masked": masked,
    "padded": lambda v, w: F.pad(v[..., 1:], (1, 0), value=0.3),
    "means": lambda v, w: v - v.mean(-1, keepdim=True) + v.prod(-1, keepdim=True),
    "running": lambda v, w: v.cumsum(-1) + v.cumprod(-1),
    "sigmoid": lambda v, w: torch.sigmoid(9 * v) + torch.tanh(v * w[0]),
    "rectifiers": lambda v, w: F.relu(v) + F.leaky_relu(v, 0.2) + F.elu(v) + F.hardtanh(2 * v),
    "smooth": lambda v, w: F.softplus(v) - F.gelu(v) + F.silu(v) - F.gelu(v, approximate="tanh"),
    "rarer": lambda v, w: F.mish(v) + F.softsign(v) + F.selu(v) + F.logsigmoid(v) + F.hardswish(v),
    "softmax": lambda v, w: v.softmax(-1) + v.log_softmax(-1),
    "layer norm": lambda v, w: F.layer_norm(v, v.shape[-1:], w[0], w[1], eps=0.1),
    "norm": lambda v, w: v / (1 + v.norm(dim=-1, keepdim=True)),
    "powers": lambda v, w: v**3 + (1 + v * v) ** -2 + (v.abs() + 1) ** w[0] + 2**v,
    "roots": lambda v, w: v.clamp(min=0).sqrt() + (v * v + 1).rsqrt() + (v * v + 1) ** 0.3,
    "exponentials": lambda v, w: (-v * v).exp() + (v * v + 2).log() + v.expm1() + (v * v).log1p(),
    "trigonometry": lambda v, w: v.sin() * v.cos() + (v / 9).tan() + v.atan2(w[0]) + v.atan(),
    "inverses": lambda v, w: (v / 9).asin() + (v / 9).acos() + (v / 9).atanh() + v.asinh(),
    "hyperbolic": lambda v, w: v.sinh() - v.cosh() + v.erf(),
    "friction": lambda v, w: v - w[0] * v.sign() + v.abs() + v.clamp(w[0] - 3, w[1].abs()),
    "rounding": lambda v, w: v.floor() + v.round() + v % 0.7 + (v > 0).double(),
    "extremes": lambda v, w: torch.maximum(v, w[0]) + torch.min(v, w[1]) + v.amax(-1, True),
    "max": lambda v, w: v * v.max(-1, keepdim=True).values + v.min(-1, keepdim=True).indices,
    "argmax": lambda v, w: w[(v + w[0]).argmax(-1)] * v,
    "gather": lambda v, w: v + v.gather(-1, (v * w[0]).argmin(-1, keepdim=True)),
    "one hot": lambda v, w: F.one_hot((v + w[1]).argmax(-1), len(w)) * v,
    "detach": lambda v, w: v * (v * w[0]).detach(),
}
