"""The integer forward pass once more, a board at a time, in Python's unbounded `int`.

It reads model.json's layout and shares no code with the package.
"""

import math
from functools import cache


def divide(numerator, denominator):
    quotient, remainder = divmod(abs(numerator), denominator)
    quotient += 2 * remainder >= denominator
    return quotient if numerator >= 0 else -quotient


def clamp(values):
    if isinstance(values, list):
        return [clamp(value) for value in values]
    return max(-(2**31), min(2**31 - 1, values))


@cache
def exp_knot(k):
    return math.floor(32768 / math.e ** (k / 32) + 0.5)


@cache
def gelu_knot(k):
    x = (k - 256) / 32
    return math.floor(1024 * x * math.erfc(-x / 2**0.5) + 0.5)


def blend(knot, position):
    k, f = divmod(max(0, min(32768, position)), 64)
    return divide(knot(k) * (64 - f) + knot(min(k + 1, 512)) * f, 64)


def gelu(xs):
    return [x if x > 16384 else 0 if x < -16384 else blend(gelu_knot, x + 16384) for x in xs]


def softmax(scores):
    top = max(scores)
    weights = [blend(exp_knot, top - score) for score in scores]
    shares = [32768 * weight // sum(weights) for weight in weights]
    shares[scores.index(top)] += 32768 - sum(shares)
    return shares


def dot(xs, ys):
    return sum(x * y for x, y in zip(xs, ys, strict=True))


def add(*vectors):
    return [sum(column) for column in zip(*vectors, strict=True)]


def rescale(total, exponent):
    return total * 2**exponent if exponent >= 0 else divide(total, 2**-exponent)


def mix(shares, vectors):
    return [divide(dot(shares, column), 32768) for column in zip(*vectors, strict=True)]


def norm(xs, weight, bias):
    mean = divide(sum(xs), len(xs))
    centred = [x - mean for x in xs]
    deviation = math.isqrt(divide(dot(centred, centred), len(xs)) + 42)
    return add(
        [divide(divide(2048 * c, deviation) * w, 2048) for c, w in zip(centred, weight, strict=True)], bias
    )


def forward(document, board):
    tensors, stages = document["tensors"], {}

    def keep(name, values):
        stages[name] = clamp(values)
        return stages[name]

    def row(name, index=0):
        width = tensors[name]["shape"][-1]
        return tensors[name]["codes"][index * width : (index + 1) * width]

    def linear(layer, xs):
        name = f"{layer}.weight"
        return [
            rescale(dot(xs, row(name, out)), power) for out, power in enumerate(tensors[name]["exponents"])
        ]

    def affine(layer, xs):
        return add(linear(layer, xs), row(f"{layer}.bias"))

    def expert_layer(layer, expert, xs):
        name = f"expert_w{layer}"
        _, inputs, outputs = tensors[name]["shape"]
        columns = zip(*(row(name, expert * inputs + i) for i in range(inputs)), strict=True)
        powers = tensors[name]["exponents"][expert * outputs :]
        products = [rescale(dot(xs, column), powers[out]) for out, column in enumerate(columns)]
        return add(products, row(f"expert_b{layer}", expert))

    if document["architecture"] == "table":
        rows = [row("table.weight", 3 * square + mark) for square, mark in enumerate(board)]
        features = keep("table_gelu", gelu(keep("table_sum", add(row("table.bias"), *rows))))
    else:
        side = row("side.weight", sum(mark != 0 for mark in board) % 2)
        tokens = [
            add(row("position", s), row("occupancy.weight", mark), side) for s, mark in enumerate(board)
        ]
        tokens = keep("board_embedding", tokens)
        normal = keep("board_normalized", [norm(t, row("norm1.weight"), row("norm1.bias")) for t in tokens])
        q, k, v = (keep(f"board_{n}", [linear(n, t) for t in normal]) for n in ("query", "key", "value"))
        factor = round(32768 / len(side) ** 0.5)
        scores = [[divide(factor * divide(dot(query, key), 2048), 32768) for key in k] for query in q]
        shares = keep("attention_probs", [softmax(line) for line in keep("attention_scores", scores)])
        attended = keep("attended", [mix(line, v) for line in shares])
        projected = keep("projected", [linear("projection", t) for t in attended])
        residual = keep("attention_residual", list(map(add, tokens, projected, strict=True)))
        features = [value for token in residual for value in token]

    readout = keep("readout_gelu", gelu(keep("readout_pre", affine("readout", features))))
    normal = keep("norm2_output", norm(readout, row("norm2.weight"), row("norm2.bias")))
    scores = keep("router_scores", affine("router", normal))
    routes = keep("routes", sorted(range(len(scores)), key=lambda e: (-scores[e], e))[: document["top_k"]])
    gates = keep("gates", softmax([scores[e] for e in routes]))
    hidden = keep("expert_hidden_pre", [expert_layer(1, e, normal) for e in routes])
    hidden = keep("expert_hidden", [gelu(units) for units in hidden])
    outputs = keep("expert_outputs", [expert_layer(2, e, hidden[slot]) for slot, e in enumerate(routes)])
    keep("logits", affine("output", keep("merged", add(readout, mix(gates, outputs)))))
    return stages
